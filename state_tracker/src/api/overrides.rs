//! The name and the versions that the user has the platform claim, for programs that refuse the true ones.

use trefoil_compiler::dotted;
use trefoil_util::settings::{Setting, replaced_platform};

use super::prelude::*;
use crate::core::features::packed;

fn text(version: u32, what: &str, after: &str) -> Info {
    Info::of(format!("{what} {} {after}", dotted(version)))
}

fn number(version: u32) -> Info {
    Info::of(packed(version))
}

pub fn platform(name: cl_platform_info) -> Option<Info> {
    match name {
        CL_PLATFORM_NAME => match Setting::PlatformName.value() {
            Some(name) => Some(Info::text(name.as_encoded_bytes())),
            None => replaced_platform().map(Info::of),
        },
        CL_PLATFORM_VERSION => Some(text(Setting::PlatformVersion.version()?, "OpenCL", "Trefoil")),
        CL_PLATFORM_NUMERIC_VERSION => Setting::PlatformVersion.version().map(number),
        _ => None,
    }
}

pub fn device(_: &Device, name: cl_device_info) -> Option<Info> {
    match name {
        CL_DEVICE_VERSION => Some(text(Setting::DeviceVersion.version()?, "OpenCL", "Trefoil")),
        CL_DEVICE_NUMERIC_VERSION => Setting::DeviceVersion.version().map(number),
        CL_DEVICE_OPENCL_C_VERSION => {
            Some(text(Setting::DeviceLanguageVersion.version()?, "OpenCL C", ""))
        }
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => {
            Setting::DeviceLanguageVersion.version().map(number)
        }
        _ => None,
    }
}
