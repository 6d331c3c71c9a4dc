//! An OpenGL context with no display, and an OpenCL context that shares with it.
//!
//! EGL is loaded only here, so that all other tests run without it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use opencl_sys::*;

use crate::{Fixture, Owned, create, devices, enqueue, input};

/// Calls a function of OpenGL or EGL, whose signature follows from the arguments.
#[macro_export]
macro_rules! gl {
    (@any $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => { $crate::gl!($name($($argument),*) -> ()) };
    ($name:ident($($argument:expr),* $(,)?) -> $result:ty) => {{
        let address = $crate::gl::address_of(stringify!($name));
        // SAFETY: a test passes arguments of the function's types.
        #[allow(unused_unsafe, reason = "a call may stand in such a block")]
        let function = unsafe {
            std::mem::transmute::<*const $crate::c_void, extern "C" fn($($crate::gl!(@any $argument)),*) -> $result>(address)
        };
        function($($argument),*)
    }};
}

pub fn address_of(name: &str) -> *const c_void {
    type Find = extern "C" fn(*const c_char) -> *const c_void;
    // SAFETY: the symbol has this type.
    static FIND: LazyLock<Find> = LazyLock::new(|| unsafe {
        let library = libc::dlopen(c"libEGL.so.1".as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "libEGL.so.1 is missing");
        std::mem::transmute::<*mut c_void, Find>(libc::dlsym(
            library,
            c"eglGetProcAddress".as_ptr(),
        ))
    });
    let address = FIND(CString::new(name).unwrap().as_ptr());
    assert!(!address.is_null(), "there is no {name}");
    address
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Desktop = 0x30a2,
    Es = 0x30a0,
}

/// The extensions by which EGL's devices are chosen.
pub const SOFTWARE: &str = "EGL_MESA_device_software";
pub const NVIDIA: &str = "EGL_NV_device_cuda";
pub const DRM: &str = "EGL_EXT_device_drm";

/// A context of OpenGL that is current on this thread, and one of OpenCL for the first device.
pub struct Sharing {
    pub cl: Fixture,
    pub display: usize,
    pub context: usize,
}

impl Sharing {
    /// OpenGL is NVIDIA's for a device of NVIDIA, and else llvmpipe.
    pub fn new(api: Api) -> Self {
        let is_nvidia = Fixture::new().device_info(CL_DEVICE_VENDOR_ID).get::<u32>() == 0x10de;
        Self::on(if is_nvidia { NVIDIA } else { SOFTWARE }, api)
    }

    pub fn on(extension: &str, api: Api) -> Self {
        const EXTENSIONS: i32 = 0x3055;
        const PLATFORM_DEVICE: i32 = 0x313f;
        const VERSION_3: [i32; 3] = [0x3098, 3, 0x3038];
        let device = devices()[0];
        let (mut all, mut count) = ([0usize; 64], 0);
        gl!(eglQueryDevicesEXT(64, all.as_mut_ptr(), &raw mut count));
        let display = all[..count as usize].iter().find_map(|&it| {
            // SAFETY: every device has this string.
            let has = unsafe {
                CStr::from_ptr(gl!(eglQueryDeviceStringEXT(it, EXTENSIONS) -> *const c_char))
            };
            has.to_string_lossy().contains(extension).then_some(())?;
            let display = gl!(eglGetPlatformDisplayEXT(PLATFORM_DEVICE, it, 0usize) -> usize);
            (gl!(eglInitialize(display, 0usize, 0usize) -> u32) == 1).then_some(display)
        });
        let display =
            display.unwrap_or_else(|| panic!("no device of EGL works and has {extension}"));
        gl!(eglBindAPI(api as i32));
        let context = gl!(eglCreateContext(display, 0usize, 0usize, VERSION_3.as_ptr()) -> usize);
        assert_ne!(context, 0, "EGL error {:#x}", gl!(eglGetError() -> i32));
        assert_eq!(gl!(eglMakeCurrent(display, 0usize, 0usize, context) -> u32), 1);
        gl!(glPixelStorei(GL_PACK_ALIGNMENT, 1));
        gl!(glPixelStorei(GL_UNPACK_ALIGNMENT, 1));
        Self {
            cl: Fixture::with_properties(&[device], properties(display, context).as_ptr()),
            display,
            context,
        }
    }

    pub fn share_buffer(&self, flags: cl_mem_flags, name: u32) -> Result<Owned, cl_int> {
        create!(clCreateFromGLBuffer(*self.cl.context, flags, name)).map(Owned::memory)
    }

    pub fn share_texture(&self, target: u32, level: i32, name: u32) -> Result<Owned, cl_int> {
        create!(clCreateFromGLTexture(*self.cl.context, CL_MEM_READ_WRITE, target, level, name))
            .map(Owned::memory)
    }

    pub fn share_renderbuffer(&self, name: u32) -> Result<Owned, cl_int> {
        create!(clCreateFromGLRenderbuffer(*self.cl.context, CL_MEM_READ_WRITE, name))
            .map(Owned::memory)
    }
}

impl Drop for Sharing {
    fn drop(&mut self) {
        let error = gl!(glGetError() -> u32);
        gl!(eglMakeCurrent(self.display, 0usize, 0usize, 0usize));
        gl!(eglDestroyContext(self.display, self.context));
        gl!(eglReleaseThread());
        assert!(error == 0 || std::thread::panicking(), "OpenGL has the error {error:#x}");
    }
}

pub fn properties(display: usize, context: usize) -> [cl_context_properties; 7] {
    let platform = crate::platform() as _;
    [
        CL_CONTEXT_PLATFORM,
        platform,
        CL_GL_CONTEXT_KHR,
        context as _,
        CL_EGL_DISPLAY_KHR,
        display as _,
        0,
    ]
}

/// Runs `body` between an acquire and a release, with no other wait.
pub fn acquired<T>(cl: &Fixture, object: &Owned, body: impl FnOnce() -> T) -> T {
    enqueue!(clEnqueueAcquireGLObjects(*cl.queue, 1, &**object)).unwrap();
    let result = body();
    enqueue!(clEnqueueReleaseGLObjects(*cl.queue, 1, &**object)).unwrap();
    result
}

/// Makes a buffer, and leaves it bound.
pub fn buffer(words: &[u32]) -> u32 {
    let mut name = 0u32;
    gl!(glGenBuffers(1, &raw mut name));
    gl!(glBindBuffer(GL_ARRAY_BUFFER, name));
    gl!(glBufferData(GL_ARRAY_BUFFER, size_of_val(words), input(words), GL_DYNAMIC_DRAW));
    name
}

/// The first words of the bound buffer.
pub fn buffer_words(count: usize) -> Vec<u32> {
    let mapped =
        gl!(glMapBufferRange(GL_ARRAY_BUFFER, 0usize, 4 * count, GL_MAP_READ_BIT) -> *const u32);
    assert_ne!(mapped, null());
    // SAFETY: so many are mapped.
    let words = unsafe { std::slice::from_raw_parts(mapped, count) }.to_vec();
    gl!(glUnmapBuffer(GL_ARRAY_BUFFER));
    words
}

/// Makes a texture with no image, and leaves it bound.
pub fn texture(target: u32) -> u32 {
    let mut name = 0u32;
    gl!(glGenTextures(1, &raw mut name));
    gl!(glBindTexture(target, name));
    name
}

/// Makes a framebuffer with nothing attached, and leaves it bound.
pub fn framebuffer() {
    let mut name = 0u32;
    gl!(glGenFramebuffers(1, &raw mut name));
    gl!(glBindFramebuffer(GL_FRAMEBUFFER, name));
}

/// Makes a renderbuffer, and leaves it bound.
pub fn renderbuffer(format: u32, samples: i32, [width, height]: [i32; 2]) -> u32 {
    let mut name = 0u32;
    gl!(glGenRenderbuffers(1, &raw mut name));
    gl!(glBindRenderbuffer(GL_RENDERBUFFER, name));
    gl!(glRenderbufferStorageMultisample(GL_RENDERBUFFER, samples, format, width, height));
    name
}

pub const CL_DEPTH_STENCIL: u32 = 0x10be;
pub const CL_UNORM_INT24: u32 = 0x10df;

pub const GL_ALWAYS: u32 = 0x207;
pub const GL_ARRAY_BUFFER: u32 = 0x8892;
pub const GL_ARRAY_BUFFER_BINDING: u32 = 0x8894;
pub const GL_BYTE: u32 = 0x1400;
pub const GL_COLOR: u32 = 0x1800;
pub const GL_COLOR_ATTACHMENT0: u32 = 0x8ce0;
pub const GL_DEPTH24_STENCIL8: u32 = 0x88f0;
pub const GL_DEPTH32F_STENCIL8: u32 = 0x8cad;
pub const GL_DEPTH_ATTACHMENT: u32 = 0x8d00;
pub const GL_DEPTH_COMPONENT: u32 = 0x1902;
pub const GL_DEPTH_COMPONENT16: u32 = 0x81a5;
pub const GL_DEPTH_COMPONENT32F: u32 = 0x8cac;
pub const GL_DEPTH_STENCIL: u32 = 0x84f9;
pub const GL_DEPTH_STENCIL_ATTACHMENT: u32 = 0x821a;
pub const GL_DEPTH_TEST: u32 = 0xb71;
pub const GL_DYNAMIC_DRAW: u32 = 0x88e8;
pub const GL_FLOAT: u32 = 0x1406;
pub const GL_FRAGMENT_SHADER: u32 = 0x8b30;
pub const GL_FRAMEBUFFER: u32 = 0x8d40;
pub const GL_HALF_FLOAT: u32 = 0x140b;
pub const GL_INT: u32 = 0x1404;
pub const GL_INVALID_ENUM: u32 = 0x500;
pub const GL_MAP_READ_BIT: u32 = 0x1;
pub const GL_NEAREST: u32 = 0x2600;
pub const GL_PACK_ALIGNMENT: u32 = 0xd05;
pub const GL_PACK_ROW_LENGTH: u32 = 0xd02;
pub const GL_PIXEL_PACK_BUFFER: u32 = 0x88eb;
pub const GL_PIXEL_PACK_BUFFER_BINDING: u32 = 0x88ed;
pub const GL_R16UI: u32 = 0x8234;
pub const GL_R32UI: u32 = 0x8236;
pub const GL_R8: u32 = 0x8229;
pub const GL_RED: u32 = 0x1903;
pub const GL_RED_INTEGER: u32 = 0x8d94;
pub const GL_RENDERBUFFER: u32 = 0x8d41;
pub const GL_RG: u32 = 0x8227;
pub const GL_RG16F: u32 = 0x822f;
pub const GL_RG32I: u32 = 0x823b;
pub const GL_RG8_SNORM: u32 = 0x8f95;
pub const GL_RGB10_A2: u32 = 0x8059;
pub const GL_RGB8: u32 = 0x8051;
pub const GL_RGBA: u32 = 0x1908;
pub const GL_RGBA16F: u32 = 0x881a;
pub const GL_RGBA32F: u32 = 0x8814;
pub const GL_RGBA8: u32 = 0x8058;
pub const GL_RGBA8I: u32 = 0x8d8e;
pub const GL_RGBA_INTEGER: u32 = 0x8d99;
pub const GL_RG_INTEGER: u32 = 0x8228;
pub const GL_SRGB8_ALPHA8: u32 = 0x8c43;
pub const GL_SYNC_GPU_COMMANDS_COMPLETE: u32 = 0x9117;
pub const GL_TEXTURE_1D: u32 = 0xde0;
pub const GL_TEXTURE_1D_ARRAY: u32 = 0x8c18;
pub const GL_TEXTURE_2D: u32 = 0xde1;
pub const GL_TEXTURE_2D_ARRAY: u32 = 0x8c1a;
pub const GL_TEXTURE_2D_MULTISAMPLE: u32 = 0x9100;
pub const GL_TEXTURE_2D_MULTISAMPLE_ARRAY: u32 = 0x9102;
pub const GL_TEXTURE_3D: u32 = 0x806f;
pub const GL_TEXTURE_BASE_LEVEL: u32 = 0x813c;
pub const GL_TEXTURE_BINDING_2D: u32 = 0x8069;
pub const GL_TEXTURE_BUFFER: u32 = 0x8c2a;
pub const GL_TEXTURE_CUBE_MAP: u32 = 0x8513;
pub const GL_TEXTURE_CUBE_MAP_POSITIVE_X: u32 = 0x8515;
pub const GL_TEXTURE_MIN_FILTER: u32 = 0x2801;
pub const GL_TEXTURE_RECTANGLE: u32 = 0x84f5;
pub const GL_TEXTURE_SWIZZLE_R: u32 = 0x8e42;
pub const GL_TRIANGLES: u32 = 0x4;
pub const GL_UNPACK_ALIGNMENT: u32 = 0xcf5;
pub const GL_UNSIGNED_BYTE: u32 = 0x1401;
pub const GL_UNSIGNED_INT: u32 = 0x1405;
pub const GL_UNSIGNED_INT_2_10_10_10_REV: u32 = 0x8368;
pub const GL_UNSIGNED_SHORT: u32 = 0x1403;
pub const GL_VERTEX_SHADER: u32 = 0x8b31;
