// Moves particles in a vertex buffer of OpenGL ES from a kernel, and draws them.
// Usage: particles [PICTURE.ppm]. It opens a window, which any key closes. Where there is no display,
// it writes the picture of one frame.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl3.h>
#include <X11/Xlib.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(fact) ((fact) ? 0 : (fprintf(stderr, "particles: %s fails\n", #fact), exit(1), 0))

enum { SIZE = 640, PARTICLES = 1 << 16, FRAMES_BEFORE_PICTURE = 200 };

// A particle is its position and its velocity. One that falls out of the picture starts anew.
static const char *kernel_source =
    "float chance(uint n) { n *= 0x9e3779b1; n ^= n >> 15; n *= 0x85ebca6b; return (n ^ n >> 13) / 0x1p32f; }"
    "kernel void move(global float4 *particles, uint frame) {"
    "    uint id = get_global_id(0), seed = 2 * (id + frame * get_global_size(0));"
    "    float4 p = particles[id];"
    "    if (frame == 0)"
    "        p = (float4)(0, -2, 0, 0);"
    "    else if (p.y >= -1)"
    "        p += (float4)(p.zw, 0, -1.2f) / 60;"
    "    else if (frame >= id % 180)"
    "        p = (float4)(0, -1, 0.3f * cospi(chance(seed)), 1.2f + 0.9f * chance(seed + 1));"
    "    particles[id] = p;"
    "}";

static const char *shader_sources[] = {
    "attribute vec4 particle; varying mediump vec4 colour; void main() {"
    "    gl_Position = vec4(particle.xy, 0, 1); gl_PointSize = 1.0;"
    "    colour = mix(vec4(0.1, 0.3, 0.6, 1), vec4(0.6, 0.4, 0.1, 1), 0.5 + particle.w / 4.0); }",
    "varying mediump vec4 colour; void main() { gl_FragColor = colour; }",
};

// Makes a context current on a window, or without X on a surface of EGL's first device.
static void start_egl(Display *x) {
    EGLDisplay display;
    EGLint count;
    if (x) {
        display = eglGetPlatformDisplay(EGL_PLATFORM_X11_KHR, x, NULL);
    } else {
        PFNEGLQUERYDEVICESEXTPROC list = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
        EGLDeviceEXT device;
        REQUIRE(list && list(1, &device, &count) && count);
        display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    }
    EGLConfig config;
    EGLint wanted[] = {EGL_SURFACE_TYPE, x ? EGL_WINDOW_BIT : EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_NONE};
    REQUIRE(eglInitialize(display, NULL, NULL) && eglChooseConfig(display, wanted, &config, 1, &count) && count);
    EGLSurface surface;
    if (x) {
        Window window = XCreateSimpleWindow(x, DefaultRootWindow(x), 0, 0, SIZE, SIZE, 0, 0, 0);
        XStoreName(x, window, "Particles");
        XSelectInput(x, window, KeyPressMask);
        XSetWMProtocols(x, window, (Atom[]){XInternAtom(x, "WM_DELETE_WINDOW", False)}, 1);
        XMapWindow(x, window);
        surface = eglCreateWindowSurface(display, config, window, NULL);
    } else {
        surface = eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, SIZE, EGL_HEIGHT, SIZE, EGL_NONE});
    }
    EGLContext context = eglCreateContext(display, config, NULL, (EGLint[]){EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE});
    REQUIRE(eglMakeCurrent(display, surface, surface, context));
}

// Gives the vertex buffer.
static GLuint prepare_drawing(void) {
    GLuint program = glCreateProgram(), vertices;
    for (int i = 0; i < 2; i++) {
        GLuint shader = glCreateShader(i ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &shader_sources[i], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glBindAttribLocation(program, 0, "particle");
    glLinkProgram(program);
    glUseProgram(program);
    glGenBuffers(1, &vertices);
    glBindBuffer(GL_ARRAY_BUFFER, vertices);
    glBufferData(GL_ARRAY_BUFFER, PARTICLES * sizeof(cl_float4), NULL, GL_DYNAMIC_DRAW);
    glVertexAttribPointer(0, 4, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);
    glEnable(GL_BLEND);
    glBlendFunc(GL_ONE, GL_ONE);
    REQUIRE(!glGetError());
    return vertices;
}

// Makes a context that shares with OpenGL's current one, on the device that suits it best.
static cl_context start_opencl(cl_device_id *device) {
    cl_platform_id platform;
    REQUIRE(!clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM, (intptr_t)platform, CL_EGL_DISPLAY_KHR, (intptr_t)eglGetCurrentDisplay(),
        CL_GL_CONTEXT_KHR, (intptr_t)eglGetCurrentContext(), 0,
    };
    clGetGLContextInfoKHR_fn ask = clGetExtensionFunctionAddressForPlatform(platform, "clGetGLContextInfoKHR");
    REQUIRE(ask && !ask(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof *device, device, NULL));
    return clCreateContext(properties, 1, device, NULL, NULL, NULL);
}

static int is_closed(Display *x) {
    XEvent event;
    return XCheckTypedEvent(x, KeyPress, &event) || XCheckTypedEvent(x, ClientMessage, &event);
}

static void write_picture(const char *name) {
    static unsigned char pixels[SIZE][SIZE][4];
    glReadPixels(0, 0, SIZE, SIZE, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    FILE *file = fopen(name, "wb");
    REQUIRE(file);
    fprintf(file, "P6 %d %d 255\n", SIZE, SIZE);
    int lit = 0;
    for (int y = SIZE - 1; y >= 0; y--)
        for (int x = 0; x < SIZE; x++) {
            fwrite(pixels[y][x], 3, 1, file);
            lit += pixels[y][x][1] > 0;
        }
    REQUIRE(!fclose(file));
    printf("%d pixels are lit in %s\n", lit, name);
}

int main(int count, char **arguments) {
    Display *x = XOpenDisplay(NULL);
    start_egl(x);
    cl_device_id device;
    cl_context context = start_opencl(&device);
    cl_mem particles = clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, prepare_drawing(), NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &kernel_source, NULL, NULL);
    REQUIRE(particles && !clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel move = clCreateKernel(program, "move", NULL);
    REQUIRE(!clSetKernelArg(move, 0, sizeof particles, &particles));

    for (cl_uint frame = 0; x ? !is_closed(x) : frame < FRAMES_BEFORE_PICTURE; frame++) {
        // With cl_khr_gl_event, the acquire and the release order the two APIs' work by themselves.
        REQUIRE(!clSetKernelArg(move, 1, sizeof frame, &frame));
        REQUIRE(!clEnqueueAcquireGLObjects(queue, 1, &particles, 0, NULL, NULL));
        REQUIRE(!clEnqueueNDRangeKernel(queue, move, 1, NULL, (size_t[]){PARTICLES}, NULL, 0, NULL, NULL));
        REQUIRE(!clEnqueueReleaseGLObjects(queue, 1, &particles, 0, NULL, NULL));
        glClear(GL_COLOR_BUFFER_BIT);
        glDrawArrays(GL_POINTS, 0, PARTICLES);
        eglSwapBuffers(eglGetCurrentDisplay(), eglGetCurrentSurface(EGL_DRAW));
    }
    if (!x)
        write_picture(count > 1 ? arguments[1] : "particles.ppm");
}
