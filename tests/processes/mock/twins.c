// Lists each platform's first device twice, the twin first.
int clGetDeviceIDs(void *platform, unsigned long types, unsigned room, void **devices, unsigned *count) {
    changes_originals = 0;
    if (count) *count = 2;
    if (!devices) return 0;
    int status = REAL(int, clGetDeviceIDs)(platform, types, 1, devices + 1, NULL);
    devices[0] = TWIN(devices[1]);
    return status;
}

void * clCreateContext(void *properties, unsigned count, void **devices, void *callback, void *data, int *status) {
    void *device = ORIGINAL(devices[0]);
    return REAL(void *, clCreateContext)(properties, 1, &device, callback, data, status);
}

void * clCreateCommandQueue(void *context, void *device, unsigned long properties, int *status) {
    return REAL(void *, clCreateCommandQueue)(context, ORIGINAL(device), properties, status);
}
