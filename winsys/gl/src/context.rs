//! Trefoil's own context, as the thread on which it is current sees it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;

use trefoil_util::pci::PciAddress;

use crate::api::*;
use crate::interop::Interop;
use crate::window_system::WindowSystem;
use crate::{Error, Result};

/// Between calls it has nothing bound, so it keeps no object alive that the application deletes.
pub struct Context {
    pub(crate) handle: usize,
    pub(crate) gl: Gl,
    /// It is `None` in OpenGL ES.
    pub(crate) desktop: Option<Desktop>,
    pub(crate) interop: Option<Interop>,
    /// By the source of their fragment shaders.
    pub(crate) programs: RefCell<HashMap<String, u32>>,
    memory_objects: Option<MemoryObjects>,
}

/// What tells the device that OpenGL runs on.
#[derive(Clone, Copy)]
pub struct Renderer {
    pub uuid: Option<[u8; 16]>,
    /// Only Mesa's drivers tell it, and those can [export](Context::export) objects.
    pub pci_address: Option<PciAddress>,
    pub is_software: bool,
}

/// Undoes something when it is dropped.
pub(crate) struct Undo<'a> {
    /// The object that was made or bound.
    pub name: u32,
    undo: Box<dyn Fn() + 'a>,
}

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        (self.undo)();
    }
}

impl Context {
    pub(crate) fn new(system: &dyn WindowSystem, handle: usize) -> Result<Self> {
        let find = |name: &str| system.address_of(name);
        // SAFETY: this is how the window system gives OpenGL's functions.
        let (gl, desktop, memory_objects) =
            unsafe { (Gl::find(find)?, Desktop::find(find), MemoryObjects::find(find).ok()) };
        call!(gl, glPixelStorei(PACK_ALIGNMENT, 1));
        call!(gl, glPixelStorei(UNPACK_ALIGNMENT, 1));
        let desktop =
            (!string(&gl, VERSION).starts_with("OpenGL ES")).then_some(desktop).transpose()?;
        let interop = Interop::new(system, handle);
        Ok(Self { handle, gl, desktop, interop, programs: RefCell::default(), memory_objects })
    }

    pub(crate) fn renderer(&self) -> Renderer {
        let mut uuid = [0; 16];
        self.memory_objects
            .iter()
            .for_each(|it| call!(it, glGetUnsignedBytei_vEXT(DEVICE_UUID_EXT, 0, &mut uuid)));
        self.forget_errors();
        let name = string(&self.gl, RENDERER);
        Renderer {
            uuid: Some(uuid).filter(|uuid| *uuid != [0; 16]),
            pci_address: self.interop.as_ref().map(|interop| interop.pci_address),
            is_software: ["llvmpipe", "softpipe"].iter().any(|driver| name.contains(driver)),
        }
    }

    pub(crate) fn delete_programs(&self) {
        self.programs.take().into_values().for_each(|name| call!(self.gl, glDeleteProgram(name)));
    }

    /// Fails if a call since the last check has.
    pub(crate) fn check(&self, action: &str) -> Result<()> {
        match call!(self.gl, glGetError()) {
            0 => Ok(()),
            code => Err(Error::Failed(format!("{action}: error {code:#x}"))),
        }
    }

    /// Clears the errors of queries that a driver need not know.
    pub(crate) fn forget_errors(&self) {
        // A context that was lost gives errors for ever.
        (0..8).any(|_| self.check("").is_ok());
    }

    /// Makes an object, which is deleted when the result is dropped.
    pub(crate) fn scratch(
        &self,
        generate: unsafe extern "C" fn(i32, &mut u32),
        delete: unsafe extern "C" fn(i32, &u32),
    ) -> Undo<'_> {
        let mut name = 0;
        // SAFETY: these are a pair of OpenGL's functions, which take one name each.
        unsafe {
            generate(1, &mut name);
            Undo { name, undo: Box::new(move || delete(1, &name)) }
        }
    }

    /// Binds an object until the result is dropped.
    pub(crate) fn bind(
        &self,
        bind: unsafe extern "C" fn(u32, u32),
        target: u32,
        name: u32,
    ) -> Undo<'_> {
        // SAFETY: this is one of OpenGL's functions, which checks both numbers.
        unsafe {
            bind(target, name);
            Undo { name, undo: Box::new(move || bind(target, 0)) }
        }
    }

    /// Sets a parameter of the bound texture until the result is dropped, if the driver has it.
    pub(crate) fn override_parameter(
        &self,
        target: u32,
        name: u32,
        value: u32,
    ) -> Option<Undo<'_>> {
        let set = move |value| call!(self.gl, glTexParameteri(target, name, value));
        let mut theirs = value as i32;
        call!(self.gl, glGetTexParameteriv(target, name, &mut theirs));
        (theirs != value as i32).then(|| {
            set(value as i32);
            Undo { name, undo: Box::new(move || set(theirs)) }
        })
    }

    /// Waits for this context's commands, so that other contexts see what they did.
    pub fn finish(&self) {
        call!(self.gl, glFinish());
    }

    /// Tells `checked` whether this is a sync object, and then waits for it.
    pub(crate) fn wait_for_sync(&self, sync: usize, checked: impl FnOnce(Result<()>)) {
        if call!(self.gl, glIsSync(sync)) == 0 {
            return checked(Err(Error::Object(format!(
                "{sync:#x} is not a sync object of the share group"
            ))));
        }
        // This wait stands even if the application deletes the object before the next begins.
        call!(self.gl, glWaitSync(sync, 0, u64::MAX));
        checked(Ok(()));
        call!(self.gl, glClientWaitSync(sync, 0, u64::MAX));
        self.finish();
        self.forget_errors();
    }
}

fn string(gl: &Gl, name: u32) -> String {
    let text = call!(gl, glGetString(name));
    // SAFETY: it is null, or a string that lasts as long as the context.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
}
