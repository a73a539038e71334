/* A stand-in for NVIDIA's CUDA driver. Its memory is the host's, copies happen at once, and kernels do not run.
 *
 * It prints each call that puts work in a stream or waits, and ends the process if a call breaks a rule of the real
 * driver's. The environment sets what it plays:
 *
 *   MOCK_VERSION     what cuDriverGetVersion gives
 *   MOCK_DEVICES     how many devices there are
 *   MOCK_CAPABILITY  the compute capability, such as 80
 *   MOCK_NO_POOLS    the device has no memory pools
 *   MOCK_BYTES       how much memory can be allocated at once
 *   MOCK_FAIL        `NAME STATUS`: that function fails with that status
 *   MOCK_CRASH       a launch crashes, and every later call in the context fails
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700 };
enum Kind { DEAD, STREAM, EVENT, MODULE, GRAPH, MEMORY };

/* Objects are never freed, so that the use of a dead one is seen. Memory has one just before its first byte. */
typedef struct {
    _Alignas(256) enum Kind kind;
    int number;
    size_t bytes;
    int is_captured;
} Object;

static Object context, pool;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int is_started, has_crashed, made[MEMORY + 1], live[MEMORY + 1];
static size_t bytes_in_use;
static __thread int contexts_pushed, capture_mode;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

static void require(int holds, const char *function, const char *rule) {
    if (holds) return;
    fprintf(stderr, "%s: %s\n", function, rule);
    abort();
}

static int planned_failure(const char *function) {
    char name[64];
    int status;
    const char *plan = getenv("MOCK_FAIL");
    return plan && sscanf(plan, "%63s %d", name, &status) == 2 && strcmp(name, function) == 0 ? status : 0;
}

static void unlock(int *held) { pthread_mutex_unlock(&mutex); }

#define ENTER                                                                                                          \
    __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&mutex);                                            \
    require(is_started, __func__, "cuInit must come first");                                                           \
    if (planned_failure(__func__)) return planned_failure(__func__)
#define IN_CONTEXT                                                                                                     \
    ENTER;                                                                                                             \
    require(contexts_pushed > 0, __func__, "no context is current");                                                   \
    if (has_crashed) return ILLEGAL_ADDRESS
/* For a call that would spoil another thread's capture, unless this thread's mode is the relaxed one. */
#define RELAXED                                                                                                        \
    IN_CONTEXT;                                                                                                        \
    require(capture_mode == 2, __func__, "the capture mode is not relaxed")
#define NUMBER(object, wanted)                                                                                         \
    (require((object)->kind == (wanted), __func__, "it is given a dead or wrong object"), (object)->number)
#define SAY(...) (printf("call " __VA_ARGS__), printf("\n"), fflush(stdout), 0)

static Object *make(enum Kind kind, size_t bytes) {
    Object *object = aligned_alloc(256, sizeof(Object) + (bytes + 255) / 256 * 256);
    *object = (Object){kind, ++made[kind], bytes};
    memset(object + 1, 0xAB, bytes);
    live[kind]++;
    bytes_in_use += bytes;
    return object;
}

static int destroy(Object *object, enum Kind kind, const char *function) {
    require(object->kind == kind, function, "it is given a dead or wrong object");
    object->kind = DEAD;
    live[kind]--;
    bytes_in_use -= object->bytes;
    return 0;
}

__attribute__((destructor)) static void report(void) {
    if (!is_started) return;
    printf("left: %d buffers, %d modules, %d events, %d graphs\n", live[MEMORY], live[MODULE], live[EVENT], live[GRAPH]);
}

/* The driver and its device. */

int cuDriverGetVersion(int *version) { return *version = setting("MOCK_VERSION", 13000), planned_failure(__func__); }
int cuInit(unsigned flags) { return is_started = !planned_failure(__func__), planned_failure(__func__); }
int cuGetErrorName(int status, const char **name) {
    *name = status == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
    return *name == NULL;
}
int cuDeviceGetCount(int *count) { ENTER; return *count = setting("MOCK_DEVICES", 1), 0; }
int cuDeviceGet(int *device, int ordinal) { ENTER; return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int room, int device) { ENTER; return snprintf(name, room, "Mock GPU"), 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { ENTER; return memset(uuid, 'u' + device, 16), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { ENTER; return *bytes = 1 << 30, 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER;
    switch (attribute) {
    case 1: case 2: case 3: return *value = 1024, 0;
    case 4: return *value = 64, 0;
    case 8: return *value = 48 << 10, 0;
    case 16: return *value = 10, 0;
    case 18: return *value = 0, 0;
    case 22: case 23: case 56: case 57: return *value = 65536, 0;
    case 75: return *value = setting("MOCK_CAPABILITY", 80) / 10, 0;
    case 76: return *value = setting("MOCK_CAPABILITY", 80) % 10, 0;
    case 95: return *value = 1, 0;
    case 97: return *value = 163 << 10, 0;
    case 115: return *value = !getenv("MOCK_NO_POOLS"), 0;
    }
    return 1;
}

/* Contexts. A thread starts with none, and amdil must leave it so. */

int cuDevicePrimaryCtxRetain(Object **primary, int device) { ENTER; return *primary = &context, SAY("retain"); }
int cuCtxGetCurrent(Object **current) { ENTER; return *current = contexts_pushed ? &context : NULL, 0; }
int cuCtxPushCurrent_v2(Object *pushed) { ENTER; return require(pushed == &context, __func__, "no such context"), contexts_pushed++, 0; }
int cuCtxPopCurrent_v2(Object **popped) { ENTER; return require(contexts_pushed-- == 1, __func__, "an earlier push was not popped"), 0; }
int cuThreadExchangeStreamCaptureMode(int *mode) {
    int old = capture_mode;
    return capture_mode = *mode, *mode = old, 0;
}

/* Streams and events. An event stands for the stream that it was recorded in. */

int cuStreamCreateWithPriority(Object **stream, unsigned flags, int priority) { IN_CONTEXT; return *stream = make(STREAM, 0), 0; }
int cuStreamDestroy_v2(Object *stream) { IN_CONTEXT; return destroy(stream, STREAM, __func__); }
int cuStreamSynchronize(Object *stream) {
    RELAXED;
    require(!stream->is_captured, __func__, "the stream is being captured");
    return SAY("wait for stream %d", NUMBER(stream, STREAM));
}
int cuStreamWaitEvent(Object *stream, Object *event, unsigned flags) {
    IN_CONTEXT;
    return SAY("stream %d: follow event %d", NUMBER(stream, STREAM), NUMBER(event, EVENT));
}
int cuEventCreate(Object **event, unsigned flags) { IN_CONTEXT; return *event = make(EVENT, 0), 0; }
int cuEventDestroy_v2(Object *event) { IN_CONTEXT; return destroy(event, EVENT, __func__); }
int cuEventRecord(Object *event, Object *stream) {
    IN_CONTEXT;
    return SAY("stream %d: event %d", NUMBER(stream, STREAM), NUMBER(event, EVENT));
}
int cuEventQuery(Object *event) { RELAXED; return NUMBER(event, EVENT), 0; }
int cuEventSynchronize(Object *event) { RELAXED; return SAY("wait for event %d", NUMBER(event, EVENT)); }
int cuEventElapsedTime(float *milliseconds, Object *start, Object *end) { RELAXED; return *milliseconds = 1, 0; }

/* Memory. */

static int allocate(Object **address, size_t bytes) {
    if (bytes_in_use + bytes > (size_t)setting("MOCK_BYTES", 1 << 30)) return OUT_OF_MEMORY;
    return *address = make(MEMORY, bytes) + 1, 0;
}
int cuMemAlloc_v2(Object **address, size_t bytes) { RELAXED; return allocate(address, bytes) ?: SAY("allocate %zu", bytes); }
int cuMemFree_v2(Object *address) { RELAXED; return destroy(address - 1, MEMORY, __func__), SAY("free"); }
int cuMemPoolCreate(Object **created, void *properties) { RELAXED; return *created = &pool, 0; }
int cuMemPoolSetAttribute(Object *own, int attribute, void *value) { RELAXED; return 0; }
int cuMemPoolTrimTo(Object *own, size_t bytes) { RELAXED; return SAY("trim the pool"); }
int cuMemAllocFromPoolAsync(Object **address, size_t bytes, Object *own, Object *stream) {
    RELAXED;
    return allocate(address, bytes) ?: SAY("stream %d: allocate %zu", NUMBER(stream, STREAM), bytes);
}
int cuMemFreeAsync(Object *address, Object *stream) {
    RELAXED;
    return destroy(address - 1, MEMORY, __func__), SAY("stream %d: free %zu", NUMBER(stream, STREAM), address[-1].bytes);
}
int cuMemHostAlloc(Object **address, size_t bytes, unsigned flags) { RELAXED; return allocate(address, bytes); }
int cuMemFreeHost(Object *address) { RELAXED; return destroy(address - 1, MEMORY, __func__), SAY("free pinned memory"); }

#define COPY(name, verb)                                                                                               \
    int name(void *to, const void *from, size_t bytes, Object *stream) {                                               \
        IN_CONTEXT;                                                                                                    \
        return memcpy(to, from, bytes), SAY("stream %d: " verb " %zu", NUMBER(stream, STREAM), bytes);                 \
    }
COPY(cuMemcpyHtoDAsync_v2, "upload")
COPY(cuMemcpyDtoHAsync_v2, "download")
COPY(cuMemcpyDtoDAsync_v2, "copy")

#define FILL(name, Pattern)                                                                                            \
    int name(Pattern *to, Pattern pattern, size_t count, Object *stream) {                                             \
        IN_CONTEXT;                                                                                                    \
        require((uintptr_t)to % sizeof pattern == 0, __func__, "the address is not aligned");                          \
        for (size_t at = 0; at < count; at++) to[at] = pattern;                                                        \
        return SAY("stream %d: fill %zu", NUMBER(stream, STREAM), count * sizeof pattern);                             \
    }
FILL(cuMemsetD8Async, uint8_t)
FILL(cuMemsetD16Async, uint16_t)
FILL(cuMemsetD32Async, uint32_t)

/* Kernels. A function is its module. */

int cuModuleLoadDataEx(Object **module, const char *ptx, unsigned count, int *options, void **values) {
    RELAXED;
    const char *target = strstr(ptx, ".target");
    *module = make(MODULE, 0);
    return SAY("load %.12s %.*s", ptx, (int)strcspn(target, "\n"), target);
}
int cuModuleGetFunction(Object **function, Object *module, const char *name) { RELAXED; return *function = module, 0; }
int cuModuleUnload(Object *module) { RELAXED; return destroy(module, MODULE, __func__), SAY("unload"); }
int cuFuncSetAttribute(Object *function, int attribute, int value) { RELAXED; return SAY("allow %d bytes of LDS", value); }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, Object *function, int size, size_t lds) { RELAXED; return *groups = 3, 0; }

#define LAUNCH(name, verb)                                                                                             \
    int name(Object *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,    \
             unsigned lds, Object *stream) {                                                                           \
        IN_CONTEXT;                                                                                                    \
        require(NUMBER(function, MODULE) && x < 1u << 31 && y < 65536 && z < 65536, __func__, "the grid is too large"); \
        has_crashed = getenv("MOCK_CRASH") != NULL;                                                                    \
        return SAY("stream %d: " verb " %ux%ux%u with %u", NUMBER(stream, STREAM), x, y, z, lds);                      \
    }
LAUNCH(cuLaunchKernel, "launch")
LAUNCH(cuLaunchCooperativeKernel, "launch together")
LAUNCH(launch_early, "launch early")

typedef struct { unsigned x, y, z, width, height, depth, lds; Object *stream; const int *attributes; unsigned count; } Launch;
int cuLaunchKernelEx(const Launch *it, Object *function) {
    require(it->count == 1 && it->attributes[0] == 6 && it->attributes[2] == 1, __func__, "that is no early start");
    return launch_early(function, it->x, it->y, it->z, it->width, it->height, it->depth, it->lds, it->stream);
}

/* Graphs. */

int cuStreamBeginCapture_v2(Object *stream, int mode) { IN_CONTEXT; return SAY("stream %d: begin a capture", NUMBER(stream, STREAM)); }
int cuStreamEndCapture(Object *stream, Object **graph) {
    IN_CONTEXT;
    return *graph = make(GRAPH, 0), SAY("stream %d: end the capture", NUMBER(stream, STREAM));
}
int cuGraphInstantiateWithFlags(Object **ready, Object *graph, uint64_t flags) { IN_CONTEXT; return *ready = make(GRAPH, 0), 0; }
int cuGraphLaunch(Object *graph, Object *stream) { IN_CONTEXT; return NUMBER(graph, GRAPH), SAY("stream %d: replay", NUMBER(stream, STREAM)); }
int cuGraphDestroy(Object *graph) { IN_CONTEXT; return destroy(graph, GRAPH, __func__); }
int cuGraphExecDestroy(Object *graph) { IN_CONTEXT; return destroy(graph, GRAPH, __func__); }

/* Adoption. Every address is taken to be the GPU's, and the program has one graph. */

static void (*release_kept[16])(void *);
static void *kept[16];
static int kept_count;

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) { ENTER; return *flags = 0, *is_active = 1, 0; }
int cuCtxGetDevice(int *device) { IN_CONTEXT; return *device = 0, 0; }
int cuStreamGetCtx(Object *stream, Object **own) { IN_CONTEXT; return NUMBER(stream, STREAM), *own = &context, 0; }
int cuPointerGetAttributes(unsigned count, int *attributes, void **places, uint64_t address) {
    IN_CONTEXT;
    for (unsigned at = 0; at < count; at++) if (attributes[at] == 2) *(int *)places[at] = 2;
    return 0;
}
int cuStreamIsCapturing(Object *stream, int *status) { IN_CONTEXT; return NUMBER(stream, STREAM), *status = stream->is_captured, 0; }
int cuStreamGetCaptureInfo_v2(Object *stream, int *status, void *id, Object **graph) {
    IN_CONTEXT;
    return *status = stream->is_captured, *graph = stream->is_captured ? stream : NULL, 0;
}
int cuUserObjectCreate(Object **object, void *pointer, void (*release)(void *)) {
    IN_CONTEXT;
    require(kept_count < 16, __func__, "the mock keeps no more");
    return release_kept[kept_count] = release, kept[kept_count++] = pointer, *object = &pool, 0;
}
int cuUserObjectRelease(Object *object) { IN_CONTEXT; return 0; }
int cuGraphRetainUserObject(Object *graph, Object *object) { IN_CONTEXT; return 0; }

/* What a test does as the program. */

Object *program_new_stream(void) { return make(STREAM, 0); }
void program_capture(Object *stream, int is_captured) { stream->is_captured = is_captured; }
void program_destroy_graph(void) {
    for (; kept_count > 0; kept_count--) release_kept[kept_count - 1](kept[kept_count - 1]);
}

/* Images are tested on a GPU. */

#define UNUSED(name)                                                                                                   \
    int name(void) { return require(0, __func__, "the mock does not play this"), 0; }
UNUSED(cuCtxSynchronize) UNUSED(cuMemcpy2DAsync_v2) UNUSED(cuArray3DCreate_v2) UNUSED(cuArrayDestroy)
UNUSED(cuTexObjectCreate) UNUSED(cuTexObjectDestroy) UNUSED(cuSurfObjectCreate) UNUSED(cuSurfObjectDestroy)
