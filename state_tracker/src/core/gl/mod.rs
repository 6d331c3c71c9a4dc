//! Memory objects that stand for OpenGL's buffers, textures and renderbuffers.
//!
//! Each has a [`Route`]. That through the host works with every device and every OpenGL driver.

mod commands;
mod shape;

use std::sync::Arc;

use opencl_sys::*;
use trefoil_pipe::{DeviceKind, DmaBuf, GlRegistration};
use trefoil_util::debug;
use trefoil_util::settings::Setting;
use trefoil_winsys_gl::{self as gl, Object, Renderer, ShareGroup, Target};

pub use self::commands::{acquire, event_of_sync, release};
use super::{Context, Device, Flags, Import, Memory, MemoryKind};
use crate::error::{Error, Result};

/// What a memory object knows of the OpenGL object that it was made from.
pub struct Shared {
    pub object: Object,
    group: Arc<ShareGroup>,
    route: Route,
}

/// How an object's contents get to the device and back.
enum Route {
    /// They are copied through the host's memory at each acquire and release.
    Host,
    /// The device works on OpenGL's own memory.
    DmaBuf,
    /// The driver copies them within the device.
    Driver(Box<dyn GlRegistration>),
}

impl Drop for Shared {
    fn drop(&mut self) {
        let mut route = Some(std::mem::replace(&mut self.route, Route::Host));
        if let Some(Route::Driver(_)) = route {
            let _ = self.group.run(|_| drop(route.take()));
            // Once the display is closed, the driver cannot let go of it safely.
            std::mem::forget(route);
        }
    }
}

impl From<gl::Error> for Error {
    fn from(error: gl::Error) -> Self {
        let code = match error {
            gl::Error::Context(_) => CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            gl::Error::Object(_) => CL_INVALID_GL_OBJECT,
            gl::Error::Level(_) => CL_INVALID_MIP_LEVEL,
            gl::Error::Format(_) => CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            gl::Error::Unsupported(_) => CL_INVALID_OPERATION,
            gl::Error::Failed(_) => CL_OUT_OF_RESOURCES,
        };
        error!(code, "{error}")
    }
}

fn runs_on(renderer: Renderer, device: &Device) -> bool {
    let identity = device.screen.identity();
    match identity.kind {
        DeviceKind::Cpu => renderer.is_software,
        DeviceKind::Gpu => {
            renderer.uuid.is_some_and(|uuid| identity.uuid == Some(uuid))
                || renderer.pci_address.is_some_and(|it| identity.pci_address == Some(it))
        }
    }
}

/// The device that OpenGL runs on, or else the first, since any can share.
pub fn current_device<'a>(
    group: &ShareGroup,
    devices: &'a [Arc<Device>],
) -> Option<&'a Arc<Device>> {
    devices.iter().find(|device| runs_on(group.renderer, device)).or(devices.first())
}

fn group_of(context: &Context) -> Result<&Arc<ShareGroup>> {
    let group = context.gl.as_ref();
    group.ok_or_else(|| error!(CL_INVALID_CONTEXT, "the context was not made from one of OpenGL"))
}

/// Makes a memory object from one of OpenGL's.
pub fn share(
    context: &Arc<Context>,
    flags: cl_mem_flags,
    target: Target,
    name: u32,
    level: i32,
) -> Result<Arc<Memory>> {
    let group = group_of(context)?.clone();
    let unknown = flags & !Flags::KERNEL_ACCESS;
    ensure!(unknown == 0, CL_INVALID_VALUE, "a shared object cannot have the flags {unknown:#x}");
    let flags = Flags::new(flags)?;
    group.finish_current();
    let object = group.run(|gl| gl.describe(target, name, level))??;
    let kind = shape::kind_of(context, &object)?;
    let (size, limit) = (object.byte_size(), context.max_allocation_size());
    ensure!(
        size <= limit,
        CL_OUT_OF_RESOURCES,
        "the object has {size} bytes, and the limit is {limit}"
    );

    let mut route = Route::Host;
    let mut memory = Memory::new(context.clone(), kind, flags, size, None, Vec::new())?;
    if let [device] = &context.domains[..]
        && runs_on(group.renderer, device)
        && !Setting::GlCopy.is_on()
    {
        if let Some(imported) = import(&group, &memory, &object)? {
            (memory, route) = (imported, Route::DmaBuf);
        } else if let Some(described) = shape::for_driver(&object) {
            let registered = group.run(|_| device.screen.register_gl_object(described))?;
            let registered = registered.inspect_err(|cause| debug!(Devices, "{cause}"));
            route = registered.ok().flatten().map_or(Route::Host, Route::Driver);
        }
    }
    let way = match route {
        Route::Host => "copied through the host",
        Route::DmaBuf => "shared with no copy",
        Route::Driver(_) => "copied within the device",
    };
    debug!(Devices, "OpenGL's object {name} ({target:?}) is {way}");
    memory.gl.get_or_init(|| Box::new(Shared { object, group, route }));
    Ok(memory)
}

/// Makes an object like `model` over OpenGL's own memory, if that is exported in a form that the
/// context's one device takes.
fn import(group: &ShareGroup, model: &Memory, object: &Object) -> Result<Option<Arc<Memory>>> {
    let Memory { context, flags, .. } = model;
    let device = &context.domains[0];
    if !device.caps().imports_dma_bufs || device.uses_system_memory() {
        return Ok(None);
    }
    let Some(export) = group.run(|gl| gl.export(object, flags.kernels_may_write()))? else {
        return Ok(None);
    };
    let make = || {
        let (kind, size) = match model.kind {
            MemoryKind::Image(image) => {
                let image = image.with_pitches(export.row_pitch, 0)?;
                (MemoryKind::Image(image), image.byte_size())
            }
            other => (other, model.size),
        };
        let import =
            Import { memory: DmaBuf::new(export.dma_buf)?, devices: context.devices.clone() };
        ensure!(size <= import.memory.size(), CL_INVALID_GL_OBJECT, "the dma-buf is too small");
        Memory::importing(context.clone(), kind, *flags, size, import, Vec::new())
    };
    Ok(make().inspect_err(|cause| debug!(Devices, "{}", cause.message)).ok())
}
