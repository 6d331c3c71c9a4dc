//! EGL.

use std::ffi::{CString, c_char, c_void};

use crate::window_system::{WindowSystem, loaded};
use crate::{Error, Result};

const CONFIG_ID: i32 = 0x3028;
const NONE: i32 = 0x3038;
const VERSION: i32 = 0x3054;
const CONTEXT_CLIENT_TYPE: i32 = 0x3097;
const CONTEXT_MAJOR_VERSION: i32 = 0x3098;
const OPENGL_ES_API: i32 = 0x30a0;
const CONTEXT_MINOR_VERSION: i32 = 0x30fb;
const RESET_NOTIFICATION_STRATEGY: i32 = 0x31bd;
const LOSE_CONTEXT_ON_RESET: i32 = 0x31bf;

functions! { Api:
    eglGetProcAddress(*const c_char) -> *const c_void;
    eglGetError() -> i32;
    eglGetCurrentContext() -> usize;
    eglQueryString(usize, i32) -> *const c_char;
    eglQueryContext(usize, usize, i32, &mut i32) -> u32;
    eglChooseConfig(usize, *const i32, &mut usize, i32, &mut i32) -> u32;
    eglBindAPI(i32) -> u32;
    eglCreateContext(usize, usize, usize, *const i32) -> usize;
    eglMakeCurrent(usize, usize, usize, usize) -> u32;
    eglDestroyContext(usize, usize) -> u32;
    eglReleaseThread() -> u32;
}

pub struct Egl {
    api: Api,
    display: usize,
}

impl Egl {
    pub fn new(display: usize) -> Result<Self> {
        // SAFETY: these are the library's symbols.
        Ok(Self { api: unsafe { Api::find(loaded(&["libEGL.so.1"])?) }?, display })
    }

    fn failure(&self, action: &str) -> Error {
        Error::Context(format!("{action}: EGL error {:#x}", call!(self.api, eglGetError())))
    }
}

impl WindowSystem for Egl {
    fn prefix(&self) -> &'static str {
        "egl"
    }

    fn display(&self) -> usize {
        self.display
    }

    fn address_of(&self, name: &str) -> *const c_void {
        let name = CString::new(name).unwrap_or_default();
        call!(self.api, eglGetProcAddress(name.as_ptr()))
    }

    fn current(&self) -> usize {
        call!(self.api, eglGetCurrentContext())
    }

    /// A context that is current outlives `eglTerminate`.
    fn while_open(&self, body: Box<dyn FnOnce() + '_>) {
        if !call!(self.api, eglQueryString(self.display, VERSION)).is_null() {
            body();
        }
    }

    fn enter(&self, other: usize) -> Result<usize> {
        let Self { api, display } = self;
        let (mut client, mut id, mut config) = (0, 0, 0);
        if call!(api, eglQueryContext(*display, other, CONTEXT_CLIENT_TYPE, &mut client)) == 0 {
            return Err(self.failure("it is not a context of the display"));
        }
        call!(api, eglQueryContext(*display, other, CONFIG_ID, &mut id));
        if id != 0 {
            call!(
                api,
                eglChooseConfig(*display, [CONFIG_ID, id, NONE].as_ptr(), &mut config, 1, &mut 0)
            );
        }
        call!(api, eglBindAPI(client));
        // OpenGL ES tells a texture's size only from 3.1 on.
        let minor = i32::from(client == OPENGL_ES_API);
        // All contexts of a share group have one strategy, which cannot be asked for.
        let create = |strategy| {
            let list = [
                CONTEXT_MAJOR_VERSION,
                3,
                CONTEXT_MINOR_VERSION,
                minor,
                strategy,
                LOSE_CONTEXT_ON_RESET,
                NONE,
            ];
            Some(call!(api, eglCreateContext(*display, config, other, list.as_ptr())))
                .filter(|&it| it != 0)
        };
        let context = [NONE, RESET_NOTIFICATION_STRATEGY].into_iter().find_map(create);
        let context = context.ok_or_else(|| self.failure("making a second context"))?;
        if call!(api, eglMakeCurrent(*display, 0, 0, context)) == 0 {
            let error = self.failure("using a context without a surface");
            self.leave(context);
            return Err(error);
        }
        Ok(context)
    }

    fn leave(&self, context: usize) {
        call!(self.api, eglMakeCurrent(self.display, 0, 0, 0));
        call!(self.api, eglDestroyContext(self.display, context));
        call!(self.api, eglReleaseThread());
    }
}
