//! The functions and constants of OpenGL that are used, as `glcorearb.h` declares them.

use std::ffi::{c_char, c_void};

/// Declares a table of C functions, and `find`, which fills it or names the one that is missing.
macro_rules! functions {
    ($table:ident: $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "the library's own names")]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            /// # Safety
            /// `address_of` gives null, or the function of that name.
            pub unsafe fn find(address_of: impl Fn(&str) -> *const c_void) -> $crate::Result<Self> {
                let find = |name| match address_of(name) {
                    address if address.is_null() => Err($crate::Error::Context(format!("there is no {name}"))),
                    address => Ok(address),
                };
                // SAFETY: each function has the type that is declared for it.
                unsafe {
                    Ok(Self {
                        $($name: std::mem::transmute::<*const c_void, unsafe extern "C" fn($($parameter),*) $(-> $result)?>(
                            find(stringify!($name))?,
                        ),)*
                    })
                }
            }
        }
    };
}

/// Calls a function of a table.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: OpenGL checks names and numbers itself, and each pointer is valid for what the
        // function does with it.
        unsafe { ($table.$name)($($argument),*) }
    };
}

functions! { Gl:
    glGetError() -> u32;
    glGetString(u32) -> *const c_char;
    glGetIntegerv(u32, &mut i32);
    glPixelStorei(u32, i32);
    glFlush();
    glFinish();
    glIsSync(usize) -> u8;
    glWaitSync(usize, u32, u64);
    glClientWaitSync(usize, u32, u64) -> u32;

    glIsBuffer(u32) -> u8;
    glGenBuffers(i32, &mut u32);
    glDeleteBuffers(i32, &u32);
    glBindBuffer(u32, u32);
    glGetBufferParameteri64v(u32, u32, &mut i64);
    glBufferData(u32, isize, *const u8, u32);
    glCopyBufferSubData(u32, u32, isize, isize, isize);
    glMapBufferRange(u32, isize, isize, u32) -> *const u8;
    glUnmapBuffer(u32) -> u8;

    glIsTexture(u32) -> u8;
    glGenTextures(i32, &mut u32);
    glDeleteTextures(i32, &u32);
    glBindTexture(u32, u32);
    glGetTexParameteriv(u32, u32, &mut i32);
    glTexParameteri(u32, u32, i32);
    glGetTexLevelParameteriv(u32, i32, u32, &mut i32);
    glTexImage2D(u32, i32, u32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const u8);
    glGenSamplers(i32, &mut u32);
    glDeleteSamplers(i32, &u32);
    glBindSampler(u32, u32);
    glSamplerParameteri(u32, u32, u32);

    glIsRenderbuffer(u32) -> u8;
    glBindRenderbuffer(u32, u32);
    glGetRenderbufferParameteriv(u32, u32, &mut i32);
    glGenFramebuffers(i32, &mut u32);
    glDeleteFramebuffers(i32, &u32);
    glBindFramebuffer(u32, u32);
    glCheckFramebufferStatus(u32) -> u32;
    glFramebufferRenderbuffer(u32, u32, u32, u32);
    glFramebufferTexture2D(u32, u32, u32, u32, i32);
    glFramebufferTextureLayer(u32, u32, u32, i32, i32);
    glReadBuffer(u32);
    glDrawBuffers(i32, &u32);
    glBlitFramebuffer(i32, i32, i32, i32, i32, i32, i32, i32, u32, u32);
    glReadPixels(i32, i32, i32, i32, u32, u32, *mut u8);

    glCreateShader(u32) -> u32;
    glShaderSource(u32, i32, &*const u8, &i32);
    glCompileShader(u32);
    glDeleteShader(u32);
    glCreateProgram() -> u32;
    glAttachShader(u32, u32);
    glLinkProgram(u32);
    glGetProgramiv(u32, u32, &mut i32);
    glUseProgram(u32);
    glDeleteProgram(u32);
    glGetUniformLocation(u32, *const c_char) -> i32;
    glUniform2i(i32, i32, i32);
    glGenVertexArrays(i32, &mut u32);
    glDeleteVertexArrays(i32, &u32);
    glBindVertexArray(u32);
    glViewport(i32, i32, i32, i32);
    glDrawArrays(u32, i32, i32);
}

// What OpenGL ES lacks.
functions! { Desktop:
    glGetTexImage(u32, i32, u32, u32, *mut u8);
    glTexSubImage1D(u32, i32, i32, i32, u32, u32, *const u8);
}

functions! { MemoryObjects:
    glGetUnsignedBytei_vEXT(u32, u32, &mut [u8; 16]);
}

pub const RENDERER: u32 = 0x1f01;
pub const VERSION: u32 = 0x1f02;
pub const DEVICE_UUID_EXT: u32 = 0x9597;
pub const PACK_ALIGNMENT: u32 = 0xd05;
pub const UNPACK_ALIGNMENT: u32 = 0xcf5;

pub const ARRAY_BUFFER: u32 = 0x8892;
pub const COPY_READ_BUFFER: u32 = 0x8f36;
pub const COPY_WRITE_BUFFER: u32 = 0x8f37;
pub const BUFFER_SIZE: u32 = 0x8764;
pub const STREAM_DRAW: u32 = 0x88e0;
pub const STREAM_READ: u32 = 0x88e1;
pub const MAP_READ_BIT: u32 = 0x1;

pub const TEXTURE_1D: u32 = 0xde0;
pub const TEXTURE_1D_ARRAY: u32 = 0x8c18;
pub const TEXTURE_BUFFER: u32 = 0x8c2a;
pub const TEXTURE_2D: u32 = 0xde1;
pub const TEXTURE_RECTANGLE: u32 = 0x84f5;
pub const TEXTURE_2D_ARRAY: u32 = 0x8c1a;
pub const TEXTURE_3D: u32 = 0x806f;
pub const TEXTURE_CUBE_MAP: u32 = 0x8513;
pub const TEXTURE_CUBE_MAP_POSITIVE_X: u32 = 0x8515;
pub const TEXTURE_CUBE_MAP_NEGATIVE_Z: u32 = 0x851a;
pub const TEXTURE_2D_MULTISAMPLE: u32 = 0x9100;
pub const TEXTURE_2D_MULTISAMPLE_ARRAY: u32 = 0x9102;

pub const TEXTURE_WIDTH: u32 = 0x1000;
pub const TEXTURE_HEIGHT: u32 = 0x1001;
pub const TEXTURE_DEPTH: u32 = 0x8071;
pub const TEXTURE_RED_SIZE: u32 = 0x805c;
pub const TEXTURE_RED_TYPE: u32 = 0x8c10;
pub const TEXTURE_BORDER: u32 = 0x1005;
pub const TEXTURE_SAMPLES: u32 = 0x9106;
pub const TEXTURE_INTERNAL_FORMAT: u32 = 0x1003;
pub const TEXTURE_BASE_LEVEL: u32 = 0x813c;
pub const TEXTURE_MAX_LEVEL: u32 = 0x813d;
pub const TEXTURE_IMMUTABLE_LEVELS: u32 = 0x82df;
pub const TEXTURE_BUFFER_DATA_STORE_BINDING: u32 = 0x8c2d;
pub const TEXTURE_BUFFER_OFFSET: u32 = 0x919d;
pub const TEXTURE_MIN_FILTER: u32 = 0x2801;
pub const TEXTURE_MAG_FILTER: u32 = 0x2800;
pub const TEXTURE_SWIZZLE_R: u32 = 0x8e42;
pub const DEPTH_STENCIL_TEXTURE_MODE: u32 = 0x90ea;
pub const NEAREST: u32 = 0x2600;
pub const LINEAR: u32 = 0x2601;

pub const RENDERBUFFER: u32 = 0x8d41;
pub const RENDERBUFFER_WIDTH: u32 = 0x8d42;
pub const RENDERBUFFER_HEIGHT: u32 = 0x8d43;
pub const RENDERBUFFER_SAMPLES: u32 = 0x8cab;
pub const RENDERBUFFER_INTERNAL_FORMAT: u32 = 0x8d44;

pub const READ_FRAMEBUFFER: u32 = 0x8ca8;
pub const DRAW_FRAMEBUFFER: u32 = 0x8ca9;
pub const FRAMEBUFFER: u32 = 0x8d40;
pub const FRAMEBUFFER_COMPLETE: u32 = 0x8cd5;
pub const COLOR_ATTACHMENT0: u32 = 0x8ce0;
pub const DEPTH_ATTACHMENT: u32 = 0x8d00;
pub const COLOR_BUFFER_BIT: u32 = 0x4000;
pub const DEPTH_BUFFER_BIT: u32 = 0x100;
pub const IMPLEMENTATION_COLOR_READ_FORMAT: u32 = 0x8b9b;
pub const IMPLEMENTATION_COLOR_READ_TYPE: u32 = 0x8b9a;

pub const VERTEX_SHADER: u32 = 0x8b31;
pub const FRAGMENT_SHADER: u32 = 0x8b30;
pub const LINK_STATUS: u32 = 0x8b82;
pub const TRIANGLES: u32 = 0x4;

pub const RED: u32 = 0x1903;
pub const RG: u32 = 0x8227;
pub const RGBA: u32 = 0x1908;
pub const BGRA: u32 = 0x80e1;
pub const RED_INTEGER: u32 = 0x8d94;
pub const RG_INTEGER: u32 = 0x8228;
pub const RGBA_INTEGER: u32 = 0x8d99;
pub const DEPTH_COMPONENT: u32 = 0x1902;
pub const RGBA32UI: u32 = 0x8d70;

pub const BYTE: u32 = 0x1400;
pub const UNSIGNED_BYTE: u32 = 0x1401;
pub const SHORT: u32 = 0x1402;
pub const UNSIGNED_SHORT: u32 = 0x1403;
pub const INT: u32 = 0x1404;
pub const UNSIGNED_INT: u32 = 0x1405;
pub const HALF_FLOAT: u32 = 0x140b;
pub const FLOAT: u32 = 0x1406;
pub const UNSIGNED_INT_2_10_10_10_REV: u32 = 0x8368;
