/* The calls of NVIDIA's driver that the package makes, compiled against the real cuda.h.
 *
 * It is as strict and as late as the driver is allowed to be. Work runs only when something waits for it, so a missing
 * wait gives a wrong answer. Device addresses are not the host's, so host code that reads one crashes. Every access of
 * a kernel is checked for bounds and alignment, and new memory holds garbage.
 */
#include <cuda.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

/* An address is TAG, an allocation's number, and an offset. */
#define TAG (1ULL << 54)
enum { OFFSET_BITS = 36, MAX_ALLOCATIONS = 1 << 18, START = 256, MAX_GARBAGE = 1 << 24 };

typedef struct { char *bytes; size_t size; int device; } Allocation;
typedef struct Stream Stream;
typedef struct Work { struct Work *next; void (*run)(void *); _Alignas(16) char state[]; } Work;
struct Stream { Work *first, *last; uint64_t queued, done; int device, destroyed; Stream *older; };
typedef struct { Stream *stream; uint64_t position; } Mark;
struct CUevent_st { Mark mark; int device, timed; uint64_t serial; };
struct CUctx_st { int device; };
struct CUmod_st { Code code; int device, unloaded; };

/* Tests read and set these. */
int64_t sim_capacity = 16LL << 30, sim_allocated[DEVICES], sim_pinned;
int64_t sim_allocations, sim_launches, sim_waits, sim_synchronizations, sim_modules, sim_streams;
int sim_init_status, sim_version = 12010, sim_capability = 9;
char sim_fault[512];
int (*sim_compile)(const char *image, Code *code);

int running_device;
static Allocation allocations[MAX_ALLOCATIONS];
static Stream defaults[DEVICES][2], *newest;
static struct CUctx_st contexts[DEVICES] = {{0}, {1}};
static _Thread_local CUcontext current;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static enum { NEW, READY, FORKED } phase;

static void note_fork(void) { phase = FORKED; }
static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }

#define STARTED \
    if (phase != READY) return CUDA_ERROR_NOT_INITIALIZED; \
    pthread_mutex_lock(&mutex); \
    __attribute__((cleanup(unlock))) int locked
#define IN_CONTEXT STARTED; if (!current) return CUDA_ERROR_INVALID_CONTEXT
#define ON_STREAM(handle) IN_CONTEXT; Stream *stream = find_stream(handle); if (!stream) return CUDA_ERROR_INVALID_HANDLE

void fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!sim_fault[0]) vsnprintf(sim_fault, sizeof sim_fault, format, arguments);
    va_end(arguments);
}

static CUresult outcome(void) { return sim_fault[0] ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS; }

static Allocation *find_allocation(uint64_t address, uint64_t size, uint64_t *offset) {
    uint64_t number = (address - TAG) >> OFFSET_BITS;
    *offset = (address & ((1ULL << OFFSET_BITS) - 1)) - START;
    if (number >= MAX_ALLOCATIONS || !allocations[number].bytes) return NULL;
    return *offset < allocations[number].size && size <= allocations[number].size - *offset ? &allocations[number] : NULL;
}

void *sim_memory(uint64_t address, int64_t size, int64_t alignment) {
    static _Alignas(64) char nowhere[64];
    uint64_t offset;
    Allocation *found = find_allocation(address, size, &offset);
    if (found && found->device == running_device && !(address & (alignment - 1))) return found->bytes + offset;
    const char *cause = !found ? "outside any allocation" : found->device == running_device ? "misaligned" : "elsewhere";
    fault("an access of %lld bytes at %#llx is %s", (long long)size, (unsigned long long)address, cause);
    return nowhere;
}

static Stream *find_stream(CUstream handle) {
    Stream *stream = (Stream *)handle;
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        stream = &defaults[current->device][handle == CU_STREAM_PER_THREAD];
        stream->device = current->device;
    }
    return stream->destroyed || stream->device != current->device ? NULL : stream;
}

static CUresult enqueue(Stream *stream, void (*run)(void *), const void *state, size_t size) {
    Work *work = calloc(1, sizeof(Work) + size);
    work->run = run;
    memcpy(work->state, state, size);
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    stream->queued++;
    return CUDA_SUCCESS;
}

int sim_queue(void *handle, void (*run)(void *), const void *state, size_t size) {
    ON_STREAM(handle);
    return enqueue(stream, run, state, size);
}

static void reach(void *state) {
    Mark *mark = state;
    while (mark->stream && mark->stream->done < mark->position) {
        Work *work = mark->stream->first;
        running_device = mark->stream->device;
        work->run(work->state);
        mark->stream->first = work->next;
        mark->stream->done++;
        free(work);
    }
}

static void drain(Stream *stream) { reach(&(Mark){stream, stream->queued}); }

CUresult cuInit(unsigned flags) {
    if (sim_init_status) return sim_init_status;
    if (phase == NEW && !pthread_atfork(NULL, NULL, note_fork)) phase = READY;
    return phase == READY ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuGetErrorName(CUresult status, const char **text) {
#define NAME(code) case code: *text = #code; return CUDA_SUCCESS;
    switch (status) {
        NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_OUT_OF_MEMORY) NAME(CUDA_ERROR_NOT_INITIALIZED)
        NAME(CUDA_ERROR_NO_DEVICE) NAME(CUDA_ERROR_INVALID_DEVICE) NAME(CUDA_ERROR_INVALID_CONTEXT)
        NAME(CUDA_ERROR_INVALID_PTX) NAME(CUDA_ERROR_INVALID_HANDLE) NAME(CUDA_ERROR_NOT_FOUND)
        NAME(CUDA_ERROR_NOT_READY) NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
        default: *text = NULL; return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGetErrorString(CUresult status, const char **text) {
    *text = status == CUDA_ERROR_ILLEGAL_ADDRESS ? sim_fault : "the simulated driver refuses";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { *version = sim_version; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { STARTED; *count = DEVICES; return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { STARTED; *context = current; return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { STARTED; current = context; return CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    STARTED;
    *device = ordinal;
    return 0 <= ordinal && ordinal < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = sim_capability;
    return attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    STARTED;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    IN_CONTEXT;
    sim_synchronizations++;
    for (Stream *stream = newest; stream; stream = stream->older)
        if (stream->device == current->device) drain(stream);
    drain(&defaults[current->device][1]);
    drain(&defaults[current->device][0]);
    return outcome();
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    IN_CONTEXT;
    *total_bytes = sim_capacity;
    *free_bytes = sim_capacity - sim_allocated[current->device];
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    static uint64_t number;
    IN_CONTEXT;
    if (!size) return CUDA_ERROR_INVALID_VALUE;
    char *bytes = sim_allocated[current->device] + (int64_t)size <= sim_capacity ? aligned_alloc(256, size) : NULL;
    if (!bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    memset(bytes, 0xA5, size < MAX_GARBAGE ? size : MAX_GARBAGE);
    do number = (number + 1) % MAX_ALLOCATIONS; while (allocations[number].bytes);
    allocations[number] = (Allocation){bytes, size, current->device};
    sim_allocated[current->device] += size;
    sim_allocations++;
    *address = TAG + (number << OFFSET_BITS) + START;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT;
    uint64_t offset;
    Allocation *found = find_allocation(address, 1, &offset);
    if (!found || offset) return fault("cuMemFree was given no allocation"), CUDA_ERROR_INVALID_VALUE;
    sim_allocated[found->device] -= found->size;
    free(found->bytes);
    found->bytes = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **data, size_t size, unsigned flags) {
    IN_CONTEXT;
    if (flags != CU_MEMHOSTALLOC_PORTABLE) return CUDA_ERROR_INVALID_VALUE;
    *data = (int64_t)size <= sim_capacity ? aligned_alloc(256, size) : NULL;
    sim_pinned += *data != NULL;
    return *data ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *data) { IN_CONTEXT; sim_pinned--; free(data); return CUDA_SUCCESS; }

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    STARTED;
    uint64_t offset;
    Allocation *found = find_allocation(address, 1, &offset);
    if (!found || attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return CUDA_ERROR_INVALID_VALUE;
    *(int *)value = found->device;
    return CUDA_SUCCESS;
}

/* Each end is a device's number and an address there, or -1 and one on the host. */
typedef struct { int devices[2]; uint64_t addresses[2]; size_t size; } Copy;

static void run_copy(void *state) {
    Copy *copy = state;
    void *ends[2];
    for (int end = 0; end < 2; end++) {
        running_device = copy->devices[end];
        ends[end] = running_device < 0 ? (void *)copy->addresses[end] : sim_memory(copy->addresses[end], copy->size, 1);
    }
    if (!sim_fault[0]) memcpy(ends[0], ends[1], copy->size);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream handle) {
    ON_STREAM(handle);
    return enqueue(stream, run_copy, &(Copy){{stream->device, -1}, {target, (uint64_t)source}, size}, sizeof(Copy));
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream handle) {
    ON_STREAM(handle);
    return enqueue(stream, run_copy, &(Copy){{-1, stream->device}, {(uint64_t)target, source}, size}, sizeof(Copy));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t size,
                           CUstream handle) {
    ON_STREAM(handle);
    return enqueue(stream, run_copy, &(Copy){{to->device, from->device}, {target, source}, size}, sizeof(Copy));
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
    IN_CONTEXT;
    if (flags != CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    Stream *stream = calloc(1, sizeof(Stream));
    stream->device = current->device;
    stream->older = newest;
    *handle = (CUstream)(newest = stream);
    sim_streams++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) { STARTED; ((Stream *)handle)->destroyed = 1; sim_streams--; return 0; }
CUresult cuStreamSynchronize(CUstream handle) { ON_STREAM(handle); sim_synchronizations++; drain(stream); return outcome(); }

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
    ON_STREAM(handle);
    sim_waits++;
    return flags ? CUDA_ERROR_INVALID_VALUE : enqueue(stream, reach, &event->mark, sizeof(Mark));
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    IN_CONTEXT;
    if (flags != CU_EVENT_DEFAULT && flags != CU_EVENT_DISABLE_TIMING) return CUDA_ERROR_INVALID_VALUE;
    *event = calloc(1, sizeof **event);
    **event = (struct CUevent_st){.device = current->device, .timed = flags == CU_EVENT_DEFAULT};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
    ON_STREAM(handle);
    if (event->device != stream->device) return CUDA_ERROR_INVALID_HANDLE;
    event->mark = (Mark){stream, stream->queued};
    event->serial = sim_launches;
    return CUDA_SUCCESS;
}

static int is_reached(CUevent event) { return !event->mark.stream || event->mark.stream->done >= event->mark.position; }

CUresult cuEventDestroy(CUevent event) { STARTED; free(event); return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent event) { STARTED; return is_reached(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }
CUresult cuEventSynchronize(CUevent event) { STARTED; reach(&event->mark); return outcome(); }

/* By this clock a launch takes a millisecond. The package calls the first version, which every driver has. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    STARTED;
    if (!start->timed || !end->timed) return CUDA_ERROR_INVALID_HANDLE;
    *milliseconds = (int64_t)(end->serial - start->serial);
    return is_reached(start) && is_reached(end) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    Code code;
    if (count != 2 || options[0] != CU_JIT_ERROR_LOG_BUFFER || options[1] != CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    if (!sim_compile(image, &code)) {
        snprintf(values[0], (size_t)values[1], "the image did not compile");
        return CUDA_ERROR_INVALID_PTX;
    }
    IN_CONTEXT;
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){code, current->device, 0};
    sim_modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    IN_CONTEXT;
    *function = (CUfunction)module;
    return strcmp(name, module->code.symbol) ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { IN_CONTEXT; module->unloaded = 1; sim_modules--; return CUDA_SUCCESS; }

typedef struct { CUmodule module; unsigned blocks, threads; int64_t words[4095]; } Launch;

static void run_launch(void *state) {
    Launch *launch = state;
    if (launch->module->unloaded) fault("a kernel was unloaded before it ran");
    if (!sim_fault[0]) run_grid(&launch->module->code, launch->words, launch->blocks, launch->threads);
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes, CUstream handle,
                        void **parameters, void **extra) {
    ON_STREAM(handle);
    static Launch launch;
    launch.module = (CUmodule)function, launch.blocks = blocks, launch.threads = threads;
    size_t size = launch.module->code.word_count * sizeof(int64_t);
    if (launch.module->unloaded || launch.module->device != stream->device) return CUDA_ERROR_INVALID_HANDLE;
    if (!blocks || blocks > INT32_MAX || !threads || (int)threads > launch.module->code.max_threads || extra
        || blocks_y * blocks_z * threads_y * threads_z != 1 || shared_bytes || size > sizeof launch.words)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(launch.words, parameters[0], size);
    sim_launches++;
    return enqueue(stream, run_launch, &launch, offsetof(Launch, words) + size);
}
