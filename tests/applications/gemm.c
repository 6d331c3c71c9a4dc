// Checks CLBlast's sgemm and dgemm on the first OpenCL device, and prints their speed.
// With the argument `sgemm`, it runs only the large product of floats.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static cl_context context;
static cl_command_queue queue;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// C = A B, with rows of A and C first. Returns whether it is right.
#define DEFINE_CHECK(name, real, gemm, tolerance)                                                  \
    static int name(size_t m, size_t n, size_t k) {                                                \
        size_t counts[3] = {m * k, k * n, m * n};                                                  \
        real *host[3];                                                                             \
        cl_mem device[3];                                                                          \
        for (int i = 0; i < 3; i++) {                                                              \
            host[i] = malloc(counts[i] * sizeof(real));                                            \
            for (size_t j = 0; j < counts[i]; j++)                                                 \
                host[i][j] = drand48();                                                            \
            device[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, counts[i] * sizeof(real),    \
                                       host[i], NULL);                                             \
        }                                                                                          \
        double best = INFINITY, worst_error = 0;                                                   \
        int status = 0;                                                                            \
        for (int run = 0; run < 4 && status == 0; run++) {                                         \
            double start = now();                                                                  \
            status = gemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k,  \
                          1, device[0], 0, k, device[1], 0, n, 0, device[2], 0, n, &queue, NULL);  \
            clFinish(queue);                                                                       \
            best = fmin(best, now() - start);                                                      \
        }                                                                                          \
        clEnqueueReadBuffer(queue, device[2], CL_TRUE, 0, counts[2] * sizeof(real), host[2], 0,    \
                            NULL, NULL);                                                           \
        int right = status == 0;                                                                   \
        for (size_t row = 0; row < m; row++) {                                                     \
            double *sums = calloc(n, sizeof(double));                                              \
            for (size_t i = 0; i < k; i++)                                                         \
                for (size_t column = 0; column < n; column++)                                      \
                    sums[column] += (double)host[0][row * k + i] * host[1][i * n + column];        \
            for (size_t column = 0; column < n; column++) {                                        \
                double error = fabs(host[2][row * n + column] / sums[column] - 1);                 \
                right &= error < tolerance;                                                        \
                worst_error = fmax(worst_error, error);                                            \
            }                                                                                      \
            free(sums);                                                                            \
        }                                                                                          \
        printf(#name " %zu x %zu x %zu: %s, status %d, relative error %.1e, %.1f GFLOPS\n", m, n,  \
               k, right ? "right" : "WRONG", status, worst_error, 2e-9 * m * n * k / best);        \
        for (int i = 0; i < 3; i++) {                                                              \
            clReleaseMemObject(device[i]);                                                         \
            free(host[i]);                                                                         \
        }                                                                                          \
        return right;                                                                              \
    }

DEFINE_CHECK(sgemm, float, CLBlastSgemm, 1e-4)
DEFINE_CHECK(dgemm, double, CLBlastDgemm, 1e-12)

int main(int count, char **arguments) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        fputs("there is no OpenCL device\n", stderr);
        return 1;
    }
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    if (count > 1 && !strcmp(arguments[1], "sgemm"))
        return !sgemm(1024, 1024, 1024);
    // CLBlast has one kernel for small products and another for large ones.
    return !(sgemm(127, 65, 93) & sgemm(1024, 1024, 1024) & dgemm(127, 65, 93) &
             dgemm(1024, 1024, 1024));
}
