//! Mesa's interop interface, as `mesa_glinterop.h` declares it. It exports objects as dma-bufs.

use std::ffi::c_void;
use std::os::fd::{FromRawFd, OwnedFd};

use trefoil_util::pci::PciAddress;

use crate::api::TEXTURE_2D;
use crate::window_system::WindowSystem;
use crate::{Context, Object, Target};

const ACCESS_READ_ONLY: u32 = 1;

/// Version 1 of `mesa_glinterop_device_info`.
#[repr(C)]
#[derive(Default)]
struct DeviceInfo {
    version: u32,
    pci_address: [u32; 4],
    vendor_and_device: [u32; 2],
}

#[repr(C)]
#[derive(Default)]
struct ExportIn {
    version: u32,
    target: u32,
    name: u32,
    level: u32,
    access: u32,
    driver_data_size: u32,
    driver_data: usize,
}

#[repr(C)]
#[derive(Default)]
struct ExportOut {
    version: u32,
    dma_buf: i32,
    internal_format: u32,
    offset: isize,
    size: isize,
    min_level: u32,
    levels: u32,
    min_layer: u32,
    layers: u32,
    driver_data_written: u32,
    extent: [u32; 3],
    stride: u32,
    modifier: u64,
}

#[repr(C)]
struct FlushOut<'a> {
    version: u32,
    sync: usize,
    sync_file: &'a mut i32,
}

mod table {
    use super::*;

    functions! { Api:
        GLInteropQueryDeviceInfoMESA(usize, usize, &mut DeviceInfo) -> i32;
        GLInteropExportObjectMESA(usize, usize, &mut ExportIn, &mut ExportOut) -> i32;
        GLInteropFlushObjectsMESA(usize, usize, u32, *mut ExportIn, &mut FlushOut<'_>) -> i32;
    }
}

#[derive(Clone)]
pub struct Interop {
    api: std::sync::Arc<table::Api>,
    display: usize,
    pub pci_address: PciAddress,
}

/// An object's memory. It starts with the object's first byte.
pub struct Export {
    pub dma_buf: OwnedFd,
    /// That of an image that is not tiled.
    pub row_pitch: usize,
}

impl Interop {
    /// It gives `None` unless the context is of one of Mesa's drivers for a GPU.
    pub fn new(system: &dyn WindowSystem, context: usize) -> Option<Self> {
        let find = |name: &str| system.address_of(&format!("{}{name}", system.prefix()));
        // SAFETY: this is how the window system gives its extensions' functions.
        let api = unsafe { table::Api::find(find) }.ok()?;
        let mut info = DeviceInfo { version: 1, ..DeviceInfo::default() };
        let status = call!(api, GLInteropQueryDeviceInfoMESA(system.display(), context, &mut info));
        let [domain, bus, device, function] = info.pci_address;
        let pci_address =
            PciAddress { domain, bus: bus as u8, device: device as u8, function: function as u8 };
        // GLX makes up a function that does nothing for a name that no driver has.
        let has_answered = status == 0 && info.vendor_and_device != [0; 2];
        has_answered.then(|| Self { api: api.into(), display: system.display(), pci_address })
    }

    /// `context` is current on this thread.
    pub fn flush(&self, context: usize, objects: &[Object]) -> Option<OwnedFd> {
        let (mut objects, mut file) = (Vec::from_iter(objects.iter().map(request)), -1);
        let mut out = FlushOut { version: 1, sync: 0, sync_file: &mut file };
        let (count, first) = (objects.len() as u32, objects.as_mut_ptr());
        let status = call!(
            self.api,
            GLInteropFlushObjectsMESA(self.display, context, count, first, &mut out)
        );
        // SAFETY: the descriptor is new, and the caller's.
        (status == 0 && file >= 0).then(|| unsafe { OwnedFd::from_raw_fd(file) })
    }
}

fn request(object: &Object) -> ExportIn {
    ExportIn {
        version: 2,
        target: object.target.number(),
        name: object.name,
        ..ExportIn::default()
    }
}

impl Context {
    /// Exports a buffer, or a 2D image that is all of its object and has the host's format.
    pub fn export(&self, object: &Object, is_written: bool) -> Option<Export> {
        let interop = self.interop.as_ref()?;
        let is_flat =
            matches!(object.target, Target::D2 | Target::Rectangle | Target::Renderbuffer);
        // With mipmaps, the first level need not come first in memory.
        let has_one_level = || {
            object.target != Target::D2
                || self.bind_object(object).is_ok_and(|_bound| self.image(TEXTURE_2D, 1).0[0] == 0)
        };
        let suits = |format| {
            is_flat
                && object.level == 0
                && has_one_level()
                && self.is_stored_as_on_host(object, format)
        };
        object.format.is_none_or(suits).then_some(())?;
        let mut request =
            ExportIn { access: if is_written { 0 } else { ACCESS_READ_ONLY }, ..request(object) };
        let mut out = ExportOut { version: 2, dma_buf: -1, ..ExportOut::default() };
        let status = call!(
            interop.api,
            GLInteropExportObjectMESA(interop.display, self.handle, &mut request, &mut out)
        );
        // SAFETY: the descriptor is new, and the caller's.
        let dma_buf = (status == 0 && out.dma_buf >= 0)
            .then(|| unsafe { OwnedFd::from_raw_fd(out.dma_buf) })?;
        // The export may have moved the object, by commands of this context.
        self.finish();
        let is_whole = (out.offset, out.min_level, out.min_layer) == (0, 0, 0) && out.levels <= 1;
        (is_whole && out.version >= 2).then_some(Export { dma_buf, row_pitch: out.stride as usize })
    }

    /// Has an exported object's memory hold all that finished commands wrote.
    pub fn flush_exported(&self, object: &Object) {
        self.interop.iter().for_each(|interop| drop(interop.flush(self.handle, &[*object])));
        self.finish();
    }
}
