// An OpenCL layer that shows a program one type of device, and times its builds and its kernels.
// The ICD loader calls a layer itself, so this also works where a program opens the loader with dlopen.
//
// COMPARE_DEVICE_TYPE is the cl_device_type to show. COMPARE_PROFILE turns on the timing of kernels.
// At its exit, each process appends lines of tab-separated fields to the file COMPARE_REPORT.
//
// The few OpenCL names are declared here, so that the machine needs no OpenCL headers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Places in the cl_icd_dispatch table.
enum {
    GetPlatformInfo = 1,
    GetDeviceIDs = 2,
    GetDeviceInfo = 3,
    CreateContextFromType = 5,
    CreateCommandQueue = 9,
    ReleaseCommandQueue = 11,
    CreateProgramWithBinary = 27,
    BuildProgram = 30,
    CreateKernel = 34,
    CreateKernelsInProgram = 35,
    GetKernelInfo = 39,
    GetEventInfo = 42,
    RetainEvent = 43,
    ReleaseEvent = 44,
    GetEventProfilingInfo = 45,
    EnqueueNDRangeKernel = 59,
    EnqueueTask = 60,
    CompileProgram = 98,
    LinkProgram = 99,
    CreateCommandQueueWithProperties = 123,
    CreateProgramWithIL = 138,
};

enum {
    CL_INVALID_VALUE = -30,
    CL_COMPLETE = 0,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_LAYER_API_VERSION_100 = 100,
    CL_PLATFORM_NAME = 0x902,
    CL_DEVICE_NAME = 0x102b,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11d3,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
    CL_LAYER_API_VERSION = 0x4240,
};

// Launches between two looks at the events that are held.
enum { COLLECT_INTERVAL = 1024 };

struct kernel {
    struct kernel *next;
    uint64_t launches, nanoseconds;
    char name[];
};

struct launch {
    struct launch *next;
    struct kernel *kernel;
    void *event;
};

static void **below;
static uint64_t device_type;
static int profiling;
static pid_t process;
static _Atomic uint64_t build_nanoseconds, failed_launches;

// The lock guards the variables after it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;
static struct launch *pending;
static uint64_t launch_count;

// The next layer's entry point, which has the type of this layer's function of that name.
#define BELOW(name) ((__typeof__(&layer##name))below[name])

static int query(int entry, void *object, uint32_t name, size_t size, void *value, size_t *needed) {
    int (*get)(void *, uint32_t, size_t, void *, size_t *) = below[entry];
    return get(object, name, size, value, needed);
}

static void change_count(int entry, void *event) {
    ((int (*)(void *))below[entry])(event);
}

// The caller frees the text.
static char *query_text(int entry, void *object, uint32_t name) {
    size_t size = 0;
    query(entry, object, name, 0, NULL, &size);
    char *text = calloc(size + 1, 1);
    query(entry, object, name, size, text, NULL);
    return text;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static FILE *open_report(void) {
    FILE *report = fopen(getenv("COMPARE_REPORT"), "a");
    if (!report) {
        perror("COMPARE_REPORT");
        abort();
    }
    // Whole lines keep the reports of several processes apart.
    setlinebuf(report);
    return report;
}

// Adds up the launches that have ended. It never waits, as a launch may depend on a user event.
static void collect(void) {
    pthread_mutex_lock(&lock);
    for (struct launch **link = &pending, *launch; (launch = *link);) {
        void *event = launch->event;
        int status = CL_INVALID_VALUE;
        query(GetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
        if (status > CL_COMPLETE) {
            link = &launch->next;
            continue;
        }
        uint64_t start, end;
        if (status ||
            query(GetEventProfilingInfo, event, CL_PROFILING_COMMAND_START, 8, &start, NULL) ||
            query(GetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, 8, &end, NULL)) {
            failed_launches++;
        } else {
            launch->kernel->launches++;
            launch->kernel->nanoseconds += end - start;
        }
        change_count(ReleaseEvent, event);
        *link = launch->next;
        free(launch);
    }
    pthread_mutex_unlock(&lock);
}

static void write_totals(void) {
    // A forked child has a copy of its parent's totals.
    if (getpid() != process)
        return;
    collect();
    FILE *report = open_report();
    pthread_mutex_lock(&lock);
    uint64_t unfinished = 0;
    for (struct launch *launch = pending; launch; launch = launch->next)
        unfinished++;
    for (struct kernel *kernel = kernels; kernel; kernel = kernel->next)
        fprintf(report, "kernel\t%s\t%lu\t%lu\n", kernel->name, kernel->launches, kernel->nanoseconds);
    pthread_mutex_unlock(&lock);
    fprintf(report, "totals\t%lu\t%lu\t%lu\n", build_nanoseconds, failed_launches, unfinished);
    fclose(report);
}

static void arrange_report(void) {
    process = getpid();
    atexit(write_totals);
}

// Reports the platform, the device and the library that a new queue belongs to.
static void *note_queue(void *queue, void *device) {
    if (!queue)
        return NULL;
    // The platform has started by now, so its own exit handlers run after this layer's.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, arrange_report);
    void *platform = NULL;
    query(GetDeviceInfo, device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    char *platform_name = query_text(GetPlatformInfo, platform, CL_PLATFORM_NAME);
    char *device_name = query_text(GetDeviceInfo, device, CL_DEVICE_NAME);
    // Every OpenCL object starts with a pointer to its platform's dispatch table.
    Dl_info library = {.dli_fname = ""};
    dladdr((*(void ***)device)[GetDeviceInfo], &library);
    FILE *report = open_report();
    fprintf(report, "queue\t%s\t%s\t%s\n", platform_name, library.dli_fname, device_name);
    fclose(report);
    free(platform_name);
    free(device_name);
    return queue;
}

// Takes over a launch's event, and shares it with the program if that has asked for it.
static int note_launch(int error, void *handle, void *event, void **wanted) {
    if (error) {
        failed_launches++;
        return error;
    }
    if (wanted)
        change_count(RetainEvent, *wanted = event);
    char *name = query_text(GetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME);
    pthread_mutex_lock(&lock);
    struct kernel **kernel = &kernels;
    while (*kernel && strcmp((*kernel)->name, name))
        kernel = &(*kernel)->next;
    if (!*kernel) {
        *kernel = calloc(1, sizeof **kernel + strlen(name) + 1);
        strcpy((*kernel)->name, name);
    }
    struct launch *launch = malloc(sizeof *launch);
    *launch = (struct launch){pending, *kernel, event};
    pending = launch;
    int due = ++launch_count % COLLECT_INTERVAL == 0;
    pthread_mutex_unlock(&lock);
    free(name);
    if (due)
        collect();
    return 0;
}

static int layerGetDeviceIDs(void *platform, uint64_t asked, uint32_t room, void **devices,
                             uint32_t *count) {
    return BELOW(GetDeviceIDs)(platform, device_type, room, devices, count);
}

static void *layerCreateContextFromType(void *properties, uint64_t asked, void *notify, void *data,
                                        int *error) {
    return BELOW(CreateContextFromType)(properties, device_type, notify, data, error);
}

static void *layerCreateCommandQueue(void *context, void *device, uint64_t flags, int *error) {
    flags |= profiling ? CL_QUEUE_PROFILING_ENABLE : 0;
    return note_queue(BELOW(CreateCommandQueue)(context, device, flags, error), device);
}

static void *layerCreateCommandQueueWithProperties(void *context, void *device, const uint64_t *given,
                                                   int *error) {
    size_t given_length = 0;
    while (given && given[given_length])
        given_length += 2;
    uint64_t changed[given_length + 3], *end = changed + 2;
    changed[0] = CL_QUEUE_PROPERTIES;
    changed[1] = CL_QUEUE_PROFILING_ENABLE;
    for (size_t i = 0; i < given_length; i += 2) {
        if (given[i] == CL_QUEUE_PROPERTIES)
            changed[1] |= given[i + 1];
        else
            *end++ = given[i], *end++ = given[i + 1];
    }
    *end = 0;
    const uint64_t *properties = profiling ? changed : given;
    return note_queue(BELOW(CreateCommandQueueWithProperties)(context, device, properties, error), device);
}

// Events keep their queue and its context alive, so they go first.
static int layerReleaseCommandQueue(void *queue) {
    collect();
    return BELOW(ReleaseCommandQueue)(queue);
}

static int layerEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions, void *offset,
                                     void *global, void *local, uint32_t count, void *waits,
                                     void **wanted) {
    void *event = NULL;
    int error = BELOW(EnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count,
                                            waits, &event);
    return note_launch(error, kernel, event, wanted);
}

static int layerEnqueueTask(void *queue, void *kernel, uint32_t count, void *waits, void **wanted) {
    void *event = NULL;
    int error = BELOW(EnqueueTask)(queue, kernel, count, waits, &event);
    return note_launch(error, kernel, event, wanted);
}

// A platform may compile in any of these calls, so the build time is the sum of them all.
#define BUILD_STEP(type, name, parameters, arguments)                                              \
    static type layer##name parameters {                                                           \
        uint64_t start = now();                                                                    \
        type result = BELOW(name) arguments;                                                       \
        build_nanoseconds += now() - start;                                                        \
        return result;                                                                             \
    }

BUILD_STEP(void *, CreateProgramWithBinary,
           (void *a, uint32_t b, void *c, void *d, void *e, void *f, void *g), (a, b, c, d, e, f, g))
BUILD_STEP(void *, CreateProgramWithIL, (void *a, void *b, size_t c, void *d), (a, b, c, d))
BUILD_STEP(int, BuildProgram, (void *a, uint32_t b, void *c, void *d, void *e, void *f),
           (a, b, c, d, e, f))
BUILD_STEP(int, CompileProgram,
           (void *a, uint32_t b, void *c, void *d, uint32_t e, void *f, void *g, void *h, void *i),
           (a, b, c, d, e, f, g, h, i))
BUILD_STEP(void *, LinkProgram,
           (void *a, uint32_t b, void *c, void *d, uint32_t e, void *f, void *g, void *h, void *i),
           (a, b, c, d, e, f, g, h, i))
BUILD_STEP(void *, CreateKernel, (void *a, void *b, void *c), (a, b, c))
BUILD_STEP(int, CreateKernelsInProgram, (void *a, uint32_t b, void *c, void *d), (a, b, c, d))

int clGetLayerInfo(uint32_t name, size_t size, uint32_t *value, size_t *needed) {
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof *value))
        return CL_INVALID_VALUE;
    if (value)
        *value = CL_LAYER_API_VERSION_100;
    if (needed)
        *needed = sizeof *value;
    return 0;
}

int clInitLayer(uint32_t count, void **target, uint32_t *own_count, void ***own) {
    // A second copy of the loader in the process passes a table of its own, which does the same.
    below = target;
    device_type = strtoull(getenv("COMPARE_DEVICE_TYPE"), NULL, 0);
    profiling = getenv("COMPARE_PROFILE") != NULL;
    void **table = memcpy(malloc(count * sizeof *table), target, count * sizeof *table);
#define INTERCEPT(name) table[name] = layer##name
    INTERCEPT(GetDeviceIDs);
    INTERCEPT(CreateContextFromType);
    INTERCEPT(CreateCommandQueue);
    INTERCEPT(CreateCommandQueueWithProperties);
    INTERCEPT(CreateProgramWithBinary);
    INTERCEPT(CreateProgramWithIL);
    INTERCEPT(BuildProgram);
    INTERCEPT(CompileProgram);
    INTERCEPT(LinkProgram);
    INTERCEPT(CreateKernel);
    INTERCEPT(CreateKernelsInProgram);
    if (profiling) {
        INTERCEPT(ReleaseCommandQueue);
        INTERCEPT(EnqueueNDRangeKernel);
        INTERCEPT(EnqueueTask);
    }
    *own_count = count;
    *own = table;
    return 0;
}

// Newer loaders, such as PyOpenCL's, pass over a layer that lacks these two.
int clInitLayerWithProperties(uint32_t count, void **target, uint32_t *own_count, void ***own,
                              void *properties) {
    return clInitLayer(count, target, own_count, own);
}

int clDeinitLayer(void) {
    return 0;
}
