// Counts the primes below 100,000 over MPI ranks, each on the OpenCL device nearest to it.
//
//     mpicc nearest.c -lhwloc -lOpenCL -o nearest
//     mpirun -n 4 --bind-to core ./nearest

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <hwloc.h>
#include <hwloc/opencl.h>
#include <mpi.h>
#include <stdio.h>

enum { LIMIT = 100000, MAX_DEVICES = 64 };

static const char *source =
    "kernel void count_primes(global uint *count) {\n"
    "    uint n = get_global_id(0), divisor = 2;\n"
    "    while (divisor * divisor <= n && n % divisor != 0) divisor++;\n"
    "    if (n >= 2 && divisor * divisor > n) atomic_inc(count);\n"
    "}\n";

static void check(cl_int code, const char *step) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "%s: OpenCL error %d\n", step, code);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

// Moves the GPUs that hang off this rank's cores to the front, and counts them.
static cl_uint keep_near(cl_device_id *gpus, cl_uint count) {
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_load(topology);
    hwloc_cpuset_t own = hwloc_bitmap_alloc(), near = hwloc_bitmap_alloc();
    hwloc_get_cpubind(topology, own, HWLOC_CPUBIND_PROCESS);
    cl_uint kept = 0;
    for (cl_uint i = 0; i < count; i++)
        if (hwloc_opencl_get_device_cpuset(topology, gpus[i], near) == 0 &&
            hwloc_bitmap_intersects(own, near))
            gpus[kept++] = gpus[i];
    hwloc_bitmap_free(own);
    hwloc_bitmap_free(near);
    hwloc_topology_destroy(topology);
    return kept;
}

// A machine's ranks take its equally near GPUs in turn. With none near, the CPU device is the
// rank's own cores.
static cl_device_id nearest_device(void) {
    MPI_Comm machine;
    int rank_here;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &rank_here);
    MPI_Comm_free(&machine);

    cl_platform_id platform;
    cl_device_id devices[MAX_DEVICES];
    cl_uint count;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, MAX_DEVICES, devices, &count) == CL_SUCCESS) {
        count = keep_near(devices, count < MAX_DEVICES ? count : MAX_DEVICES);
        if (count > 0)
            return devices[rank_here % count];
    }
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, devices, NULL), "finding a device");
    return devices[0];
}

static cl_uint count_primes(cl_device_id device, size_t first, size_t size) {
    cl_int code;
    cl_uint count = 0;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "making a context");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &code);
    check(code, "making a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "building");
    cl_kernel kernel = clCreateKernel(program, "count_primes", &code);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof count, &count, &code);
    check(code, "making a buffer");
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "setting the argument");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &size, NULL, 0, NULL, NULL), "launching");
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL), "reading");
    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return count;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    cl_device_id device = nearest_device();
    char name[256];
    cl_uint units, total;
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "asking the name");
    clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    printf("rank %d: %s, compute units: %u\n", rank, name, units);

    size_t first = (size_t)LIMIT * rank / ranks, end = (size_t)LIMIT * (rank + 1) / ranks;
    cl_uint count = count_primes(device, first, end - first);
    MPI_Reduce(&count, &total, 1, MPI_UNSIGNED, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%u primes below %d\n", total, LIMIT);
    return MPI_Finalize();
}
