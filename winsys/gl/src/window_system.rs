//! What EGL and GLX have in common.

use std::ffi::c_void;

use libloading::os::unix::Library;

use crate::egl::Egl;
use crate::glx::Glx;
use crate::{Error, Result};

/// The application's `EGLDisplay`, or its Xlib `Display`.
#[derive(Clone, Copy)]
pub enum Display {
    Egl(usize),
    Glx(usize),
}

/// An open display. Contexts go by their addresses.
pub trait WindowSystem: Send + Sync {
    /// How the names of its functions begin.
    fn prefix(&self) -> &'static str;

    fn display(&self) -> usize;

    /// A function of OpenGL or of an extension, or null.
    fn address_of(&self, name: &str) -> *const c_void;

    /// The calling thread's context, or zero.
    fn current(&self) -> usize;

    /// Runs `body` unless the application has closed the display. It may close it meanwhile.
    fn while_open(&self, body: Box<dyn FnOnce() + '_>);

    /// Makes a context in the share group of `other`, current on this thread and with no surface.
    fn enter(&self, other: usize) -> Result<usize>;

    /// Destroys the context that `enter` gave this thread.
    fn leave(&self, context: usize);
}

impl Display {
    /// # Safety
    /// An Xlib display is open.
    pub(crate) unsafe fn open(self) -> Result<Box<dyn WindowSystem>> {
        Ok(match self {
            Self::Egl(display) => Box::new(Egl::new(display)?),
            // SAFETY: the same condition.
            Self::Glx(display) => Box::new(unsafe { Glx::new(display) }?),
        })
    }
}

/// Looks symbols up in the first of some libraries that the process has loaded, which then stays.
pub fn loaded(names: &[&str]) -> Result<impl Fn(&str) -> *const c_void + use<>> {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_LAZY;
    // SAFETY: with these flags nothing is loaded, so no initialiser runs.
    let open = |name| unsafe { Library::open(Some(name), flags) }.ok();
    let missing = || Error::Context(format!("the program has not loaded {}", names[0]));
    let library = std::mem::ManuallyDrop::new(names.iter().find_map(open).ok_or_else(missing)?);
    Ok(move |name: &str| {
        // SAFETY: the address is only passed on.
        unsafe { library.get::<*const c_void>(name.as_bytes()) }.map_or(std::ptr::null(), |it| *it)
    })
}
