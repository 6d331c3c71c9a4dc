//! The one platform, and its devices.

use std::sync::Arc;

use opencl_sys::*;
use trefoil_util::fork::{Lazy, PerProcess};

use super::Device;
use crate::error::Result;
use crate::object::Header;

#[repr(C)]
pub struct Platform {
    pub header: Header,
    devices: PerProcess<Vec<Arc<Device>>>,
}

static PLATFORM: Lazy<Arc<Platform>> = Lazy::new(|| {
    trefoil_util::debug::report_panics();
    // The loader has just opened the library, so the application has not changed its folder since.
    trefoil_util::library::path();
    Arc::new(Platform { header: Header::new::<Platform>(), devices: PerProcess::new() })
});

impl Platform {
    pub fn get() -> &'static Self {
        &PLATFORM
    }

    /// Lists the devices. The drivers are first asked here, so an application that uses another
    /// platform pays nothing.
    pub fn devices(&self) -> &[Arc<Device>] {
        self.devices.inherit_or_init(|| {
            let screens = trefoil_pipe_loader::screens();
            if screens.iter().any(|screen| screen.shuts_down_at_exit()) {
                super::exit::register_handler();
            }
            screens.into_iter().map(Device::new).collect()
        })
    }

    /// The devices, if they have been listed.
    pub fn listed_devices(&self) -> &[Arc<Device>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    /// Lists the devices of any type that is in `types`, and fails if there is none.
    pub fn devices_of_type(&self, types: cl_device_type) -> Result<Vec<Arc<Device>>> {
        const KNOWN: cl_device_type = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        ensure!(
            types == CL_DEVICE_TYPE_ALL || (types != 0 && types & !KNOWN == 0),
            CL_INVALID_DEVICE_TYPE,
            "{types:#x} is not a device type"
        );
        let found: Vec<_> = (self.devices().iter().enumerate())
            .filter(|(index, device)| {
                types & device.device_type() != 0
                    || (*index == 0 && types & CL_DEVICE_TYPE_DEFAULT != 0)
            })
            .map(|(_, device)| device.clone())
            .collect();
        ensure!(!found.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of type {types:#x}");
        Ok(found)
    }
}
