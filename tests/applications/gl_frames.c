// Times frames in which a kernel writes a 4K texture and OpenGL reads it, and checks the pixels.
// Usage: gl_frames PLATFORM_NAME [FRAMES]. OpenGL is that of GLX, or with no display that of EGL's
// first device. NVIDIA's OpenCL shares only through GLX.
#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(fact) ((fact) ? 0 : (fprintf(stderr, "line %d: %s fails\n", __LINE__, #fact), exit(1), 0))

enum { WIDTH = 3840, HEIGHT = 2160, ROUNDS = 5 };

static const char *source =
    "kernel void paint(write_only image2d_t image, int frame) {"
    "    int x = get_global_id(0), y = get_global_id(1);"
    "    write_imagef(image, (int2)(x, y), convert_float4((int4)(x, y, x + y + frame, frame) & 255) / 255);"
    "}";

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) { return *(double *)a < *(double *)b ? -1 : 1; }

// The properties that name the context which has been made current.
struct names {
    cl_context_properties display_kind, display, context;
};

static struct names start_glx(Display *x) {
    XVisualInfo *visual = glXChooseVisual(x, DefaultScreen(x), (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    REQUIRE(visual);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(x, DefaultRootWindow(x), visual->visual, AllocNone)};
    Window window = XCreateWindow(x, DefaultRootWindow(x), 0, 0, 16, 16, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &attributes);
    REQUIRE(glXMakeCurrent(x, window, glXCreateContext(x, visual, NULL, True)));
    return (struct names){CL_GLX_DISPLAY_KHR, (intptr_t)x, (intptr_t)glXGetCurrentContext()};
}

static struct names start_egl(void) {
    EGLDeviceEXT device;
    EGLint count;
    REQUIRE(((PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT"))(1, &device, &count) && count);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    REQUIRE(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API));
    EGLConfig config;
    EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
    REQUIRE(eglChooseConfig(display, wanted, &config, 1, &count) && count);
    EGLSurface surface = eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE});
    REQUIRE(eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, NULL, NULL)));
    return (struct names){CL_EGL_DISPLAY_KHR, (intptr_t)display, (intptr_t)eglGetCurrentContext()};
}

static cl_platform_id find_platform(const char *wanted) {
    cl_platform_id platforms[16];
    cl_uint count;
    REQUIRE(!clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256];
        if (!clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL) && strstr(name, wanted))
            return platforms[i];
    }
    return NULL;
}

static GLuint attach_texture(GLenum target) {
    GLuint texture, framebuffer;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, WIDTH, HEIGHT, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(target, framebuffer);
    glFramebufferTexture2D(target, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    return texture;
}

// Of the texture that OpenGL copied the frame into.
static size_t count_wrong_pixels(GLuint screen, int frame) {
    unsigned char(*pixels)[WIDTH][4] = malloc(sizeof *pixels * HEIGHT);
    glBindTexture(GL_TEXTURE_2D, screen);
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    size_t wrong = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            wrong += memcmp(pixels[y][x], (unsigned char[]){x, y, x + y + frame, frame}, 4) != 0;
    free(pixels);
    return wrong;
}

int main(int count, char **arguments) {
    REQUIRE(count > 1);
    int frames = count > 2 ? atoi(arguments[2]) : 200, frame = 0;
    Display *x = XOpenDisplay(NULL);
    struct names gl = x ? start_glx(x) : start_egl();
    GLuint texture = attach_texture(GL_READ_FRAMEBUFFER), screen = attach_texture(GL_DRAW_FRAMEBUFFER);
    glFinish();

    cl_platform_id platform = find_platform(arguments[1]);
    cl_device_id device;
    REQUIRE(platform && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM, (intptr_t)platform, gl.display_kind, gl.display, CL_GL_CONTEXT_KHR, gl.context, 0,
    };
    cl_int error;
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &error);
    cl_mem image = error ? NULL : clCreateFromGLTexture(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, texture, &error);
    if (error)
        return fprintf(stderr, "%s cannot share the %s: error %d\n", arguments[1], context ? "texture" : "context", error), 1;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(!clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "paint", NULL);
    REQUIRE(!clSetKernelArg(kernel, 0, sizeof image, &image));

    double rates[ROUNDS];
    size_t wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = seconds();
        // These waits are the ones that every platform accepts.
        for (int i = 0; i < frames; i++) {
            frame++;
            REQUIRE(!clSetKernelArg(kernel, 1, sizeof frame, &frame));
            REQUIRE(!clEnqueueAcquireGLObjects(queue, 1, &image, 0, NULL, NULL));
            REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){WIDTH, HEIGHT}, NULL, 0, NULL, NULL));
            REQUIRE(!clEnqueueReleaseGLObjects(queue, 1, &image, 0, NULL, NULL) && !clFinish(queue));
            glBlitFramebuffer(0, 0, WIDTH, HEIGHT, 0, 0, WIDTH, HEIGHT, GL_COLOR_BUFFER_BIT, GL_NEAREST);
            glFinish();
        }
        rates[round] = frames / (seconds() - start);
        wrong += count_wrong_pixels(screen, frame);
    }
    qsort(rates, ROUNDS, sizeof *rates, ascending);
    printf("%s with %s through %s: %.0f frames a second (%.0f to %.0f), %zu wrong pixels\n", arguments[1],
           glGetString(GL_RENDERER), x ? "GLX" : "EGL", rates[ROUNDS / 2], rates[0], rates[ROUNDS - 1], wrong);
    return wrong || glGetError();
}
