// Writes each program to a file, and pretends to build and launch it.
static void *keep(const void *bytes, size_t length, int *status) {
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d.txt", getenv("MOCK_FOLDER"), count++);
    FILE *file = fopen(path, "wb");
    fwrite(bytes, 1, length, file);
    fclose(file);
    *status = 0;
    return &count;
}

void * clCreateProgramWithSource(void *context, unsigned count, char **texts, size_t *lengths, int *status) {
    return keep(texts[0], lengths[0], status);
}

void * clCreateProgramWithBinary(
    void *context, unsigned count, void *devices, size_t *lengths, char **binaries, int *each, int *status
) {
    return keep(binaries[0], lengths[0], status);
}

int clBuildProgram(void *program, unsigned count, void *devices, char *options) {
    printf("building with `%s`\n", options);
    fflush(stdout);
    return 0;
}

int clGetProgramBuildInfo(void *program, void *device, unsigned what, size_t room, void *value, size_t *size) {
    return answer("", 1, room, value, size);
}

void * clCreateKernel(void *program, char *name, int *status) {
    *status = 0;
    return program;
}

int clReleaseProgram(void *program) { return 0; }
int clReleaseKernel(void *kernel) { return 0; }
int clSetKernelArg(void *kernel) { return 0; }
int clEnqueueNDRangeKernel(void *queue) { return 0; }
