//! GLX.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use trefoil_util::fork::PerProcess;
use trefoil_util::sync::{Mutex, RwLock};

use crate::window_system::{WindowSystem, loaded};
use crate::{Error, Result};

const CONTEXT_MAJOR_VERSION: i32 = 0x2091;
const SCREEN: i32 = 0x800c;
const FBCONFIG_ID: i32 = 0x8013;
const LOSE_CONTEXT_ON_RESET: i32 = 0x8252;
const RESET_NOTIFICATION_STRATEGY: i32 = 0x8256;

/// It is given the display, and an error or an extension's codes.
type Hook = Option<extern "C" fn(usize, usize) -> i32>;

functions! { Xlib:
    XSync(usize, i32) -> i32;
    XFree(*const usize) -> i32;
    XSetErrorHandler(Hook) -> Hook;
    XAddExtension(usize) -> Option<&'static i32>;
    XESetCloseDisplay(usize, i32, Hook) -> Hook;
}

functions! { Api:
    glXGetProcAddressARB(*const c_char) -> *const c_void;
    glXGetCurrentContext() -> usize;
    glXQueryContext(usize, usize, i32, &mut i32) -> i32;
    glXChooseFBConfig(usize, i32, *const i32, &mut i32) -> *const usize;
    glXMakeContextCurrent(usize, usize, usize, usize) -> i32;
    glXDestroyContext(usize, usize);
}

functions! { Extension:
    glXCreateContextAttribsARB(usize, usize, usize, i32, *const i32) -> usize;
}

/// Whether a display is open. Its closing waits for the threads that use it.
#[derive(Default)]
struct OpenFlag {
    is_closed: RwLock<bool>,
}

impl OpenFlag {
    fn while_set(&self, body: impl FnOnce()) {
        let is_closed = self.is_closed.read();
        if !*is_closed {
            body();
        }
    }

    fn clear(&self) {
        *self.is_closed.write() = true;
    }
}

/// The open displays that have been shared with, each with the flag that its closing clears.
type Displays = Mutex<Vec<(usize, Arc<OpenFlag>)>>;

static DISPLAYS: PerProcess<Displays> = PerProcess::new();

/// It is held while Xlib's one error handler is replaced.
static ERROR_HANDLER: PerProcess<Mutex<()>> = PerProcess::new();

pub struct Glx {
    api: Api,
    xlib: Xlib,
    display: usize,
    is_open: Arc<OpenFlag>,
}

impl Glx {
    /// # Safety
    /// The display is open.
    pub unsafe fn new(display: usize) -> Result<Self> {
        // SAFETY: these are the libraries' symbols.
        let (api, xlib) = unsafe {
            (
                Api::find(loaded(&["libGLX.so.0", "libGL.so.1"])?)?,
                Xlib::find(loaded(&["libX11.so.6"])?)?,
            )
        };
        Ok(Self { is_open: watch(&xlib, display), api, xlib, display })
    }

    /// Runs `body` with X's errors ignored. Xlib's own handler would end the process.
    fn without_errors<T>(&self, body: impl FnOnce() -> T) -> T {
        extern "C" fn ignore(_display: usize, _error: usize) -> i32 {
            0
        }
        let _held = ERROR_HANDLER.get_or_default().lock();
        call!(self.xlib, XSync(self.display, 0));
        let theirs = call!(self.xlib, XSetErrorHandler(Some(ignore)));
        let result = body();
        call!(self.xlib, XSync(self.display, 0));
        call!(self.xlib, XSetErrorHandler(theirs));
        result
    }

    fn choose_config(&self, screen: i32, wanted: &[i32]) -> Option<usize> {
        let mut count = 0;
        let list =
            call!(self.api, glXChooseFBConfig(self.display, screen, wanted.as_ptr(), &mut count));
        // SAFETY: the list is null, or has `count` entries.
        let first = (!list.is_null() && count > 0).then(|| unsafe { *list });
        call!(self.xlib, XFree(list));
        first
    }

    fn create_context(&self, other: usize) -> Result<usize> {
        let Self { api, display, .. } = self;
        let failure = |action: &str| Error::Context(format!("GLX: {action}"));
        // SAFETY: this is how GLX gives its extensions' functions.
        let extension = unsafe { Extension::find(|name| self.address_of(name)) }?;
        let (mut screen, mut id) = (0, 0);
        if call!(api, glXQueryContext(*display, other, SCREEN, &mut screen)) != 0 {
            return Err(failure("it is not a context of the display"));
        }
        call!(api, glXQueryContext(*display, other, FBCONFIG_ID, &mut id));
        // A context that was made for a visual need not have a config.
        let config = self
            .choose_config(screen, &[FBCONFIG_ID, id, 0])
            .or_else(|| self.choose_config(screen, &[0]));
        let config = config.ok_or_else(|| failure("the screen has no config"))?;
        // All contexts of a share group have one strategy, which cannot be asked for.
        let create = |strategy| {
            let list = [CONTEXT_MAJOR_VERSION, 3, strategy, LOSE_CONTEXT_ON_RESET, 0];
            Some(call!(
                extension,
                glXCreateContextAttribsARB(*display, config, other, 1, list.as_ptr())
            ))
            .filter(|&it| it != 0)
        };
        let context = [0, RESET_NOTIFICATION_STRATEGY].into_iter().find_map(create);
        let context = context.ok_or_else(|| failure("a second context cannot be made"))?;
        if call!(api, glXMakeContextCurrent(*display, 0, 0, context)) == 0 {
            call!(api, glXDestroyContext(*display, context));
            return Err(failure("a context cannot be used without a drawable"));
        }
        Ok(context)
    }
}

/// Gives a flag that holds until the display is closed. Programs do that before they release their
/// OpenCL objects, and any use of a context would then crash.
fn watch(xlib: &Xlib, display: usize) -> Arc<OpenFlag> {
    extern "C" fn on_close(closed: usize, _codes: usize) -> i32 {
        let mut displays = DISPLAYS.get_or_default().lock();
        displays.extract_if(.., |(it, _)| *it == closed).for_each(|(_, flag)| flag.clear());
        0
    }
    let mut displays = DISPLAYS.get_or_default().lock();
    if let Some((_, flag)) = displays.iter().find(|(known, _)| *known == display) {
        return flag.clone();
    }
    if let Some(&number) = call!(xlib, XAddExtension(display)) {
        call!(xlib, XESetCloseDisplay(display, number, Some(on_close)));
    }
    let flag = Arc::new(OpenFlag::default());
    displays.push((display, flag.clone()));
    flag
}

impl WindowSystem for Glx {
    fn prefix(&self) -> &'static str {
        "glX"
    }

    fn display(&self) -> usize {
        self.display
    }

    fn address_of(&self, name: &str) -> *const c_void {
        let name = CString::new(name).unwrap_or_default();
        call!(self.api, glXGetProcAddressARB(name.as_ptr()))
    }

    fn current(&self) -> usize {
        call!(self.api, glXGetCurrentContext())
    }

    fn while_open(&self, body: Box<dyn FnOnce() + '_>) {
        self.is_open.while_set(body);
    }

    fn enter(&self, other: usize) -> Result<usize> {
        self.without_errors(|| self.create_context(other))
    }

    fn leave(&self, context: usize) {
        call!(self.api, glXMakeContextCurrent(self.display, 0, 0, 0));
        call!(self.api, glXDestroyContext(self.display, context));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_display_is_not_closed_while_it_is_used_nor_used_after() {
        let (flag, uses) = (OpenFlag::default(), Mutex::new(0));
        std::thread::scope(|scope| {
            flag.while_set(|| {
                scope.spawn(|| {
                    flag.clear();
                    assert_eq!(*uses.lock(), 1);
                });
                std::thread::sleep(std::time::Duration::from_millis(20));
                *uses.lock() += 1;
            })
        });
        flag.while_set(|| panic!("the display is closed"));
    }
}
