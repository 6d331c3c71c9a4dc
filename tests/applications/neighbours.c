// One process runs shaders in an OpenGL context of llvmpipe's, and between them kernels on Trefoil
// and on PoCL, with Clover and Rusticl loaded too. All but Trefoil bring an LLVM with them.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
    if (!(condition)) {                                                                            \
        fprintf(stderr, "neighbours.c:%d: %s does not hold\n", __LINE__, #condition);              \
        exit(1);                                                                                   \
    }

static const char SHADER[] = "#version 310 es\n"
                             "layout(local_size_x = 1) in;\n"
                             "layout(binding = 0) buffer Data { int value; };\n"
                             "void main() { value = value * 3 + %d; }\n";
static const char KERNEL[] = "kernel void run(global int *value) { *value = *value * 3 + %d; }";

static void make_gl_context(void) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    REQUIRE(eglInitialize(display, NULL, NULL));
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1, EGL_NONE};
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    REQUIRE(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
    REQUIRE(strstr((const char *)glGetString(GL_RENDERER), "llvmpipe"));
}

static int run_in_gl(const char *source, int value) {
    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, buffer);
    glBufferData(GL_SHADER_STORAGE_BUFFER, sizeof value, &value, GL_DYNAMIC_READ);
    glUseProgram(glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source));
    glDispatchCompute(1, 1, 1);
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    int *result = glMapBufferRange(GL_SHADER_STORAGE_BUFFER, 0, sizeof value, GL_MAP_READ_BIT);
    REQUIRE(result && glGetError() == GL_NO_ERROR);
    return *result;
}

static cl_platform_id find_platform(const char *wanted) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    REQUIRE(clGetPlatformIDs(16, platforms, &count) == CL_SUCCESS);
    for (cl_uint i = 0; i < count; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strcmp(name, wanted) == 0)
            return platforms[i];
    }
    fprintf(stderr, "there is no platform %s\n", wanted);
    exit(1);
}

// All objects stay alive, so that each platform is in use while the others work.
static int run_on(const char *platform, const char *source, const char *options, int value) {
    cl_device_id device;
    REQUIRE(clGetDeviceIDs(find_platform(platform), CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(clBuildProgram(program, 0, NULL, options, NULL, NULL) == CL_SUCCESS);
    cl_kernel kernel;
    REQUIRE(clCreateKernelsInProgram(program, 1, &kernel, NULL) == CL_SUCCESS);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    return value;
}

int main(void) {
    make_gl_context();
    find_platform("Clover");
    find_platform("rusticl");
    for (int round = 1; round <= 2; round++) {
        char shader[256], kernel[256];
        snprintf(shader, sizeof shader, SHADER, round);
        snprintf(kernel, sizeof kernel, KERNEL, round);
        REQUIRE(run_in_gl(shader, 10) == 30 + round);
        REQUIRE(run_on("Trefoil", kernel, "", 20) == 60 + round);
        REQUIRE(run_on("Portable Computing Language", kernel, "", 30) == 90 + round);
        REQUIRE(run_on("Trefoil", shader, "-x glsl", 40) == 120 + round);
    }
    puts("llvmpipe, Trefoil and PoCL work side by side, with Clover and Rusticl loaded");
}
