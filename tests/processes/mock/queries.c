// The start of every mock loader: the two queries, and the means to reach the real loader.
// `DEVICE_ANSWERS` and `PLATFORM_ANSWERS` are defined before it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *real(const char *name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }

// The real entry point, to call with any arguments.
#define REAL(result, name) ((result(*)())real(#name))

#define PASS_ON(name) \
    static void *find_##name(void) { return real(#name); } \
    void name(void) __attribute__((ifunc("find_" #name)));

// A mock can list one device twice. The twin's handle is the real one with its lowest bit set.
#define TWIN(device) ((void *)((size_t)(device) | 1))
#define ORIGINAL(device) ((void *)((size_t)(device) & ~(size_t)1))

static int answer(const void *bytes, size_t length, size_t room, void *value, size_t *size) {
    if (size) *size = length;
    if (value) memcpy(value, bytes, length < room ? length : room);
    return 0;
}

int clGetPlatformInfo(void *platform, unsigned what, size_t room, void *value, size_t *size) {
    PLATFORM_ANSWERS
    return REAL(int, clGetPlatformInfo)(platform, what, room, value, size);
}

// A mock with twins clears this, so that only the twins' answers change.
static int changes_originals = 1;

int clGetDeviceInfo(void *device, unsigned what, size_t room, void *value, size_t *size) {
    if (changes_originals || device == TWIN(device)) { DEVICE_ANSWERS }
    return REAL(int, clGetDeviceInfo)(ORIGINAL(device), what, room, value, size);
}
