//! The platform. There is only one, so a null handle names it too.

use trefoil_compiler::dotted;
use trefoil_compiler::features::NEWEST_VERSION;

use super::prelude::*;

#[apply(status)]
fn clGetPlatformIDs(
    capacity: cl_uint,
    platforms: Out<cl_platform_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    ensure!(!(platforms.is_null() && count.is_null()), CL_INVALID_VALUE, "nothing is asked for");
    platforms.write_list(capacity, count, &[Platform::get().handle()])
}

#[apply(query)]
fn clGetPlatformInfo(_platform: Option<Arc<Platform>>, name: cl_platform_info) -> Result<Info> {
    if let Some(claimed) = super::overrides::platform(name) {
        return Ok(claimed);
    }
    let extensions = || features::platform_extensions(Platform::get().devices());
    Ok(match name {
        CL_PLATFORM_PROFILE => Info::of("FULL_PROFILE"),
        CL_PLATFORM_VERSION => Info::of(version_text(NEWEST_VERSION)),
        CL_PLATFORM_NUMERIC_VERSION => Info::of(features::packed(NEWEST_VERSION)),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => Info::of("Trefoil"),
        CL_PLATFORM_EXTENSIONS => Info::names(&extensions()),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => Info::of(extensions()),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => Info::of(1u64),
        CL_PLATFORM_ICD_SUFFIX_KHR => Info::of("MESA"),
        _ => return super::external::platform_info(name).ok_or_else(|| Info::unknown(name)),
    })
}

/// The version of the platform or of a device.
pub fn version_text(version: u32) -> String {
    format!("OpenCL {} Trefoil {}", dotted(version), env!("CARGO_PKG_VERSION"))
}

/// Only a hint, and there is no compiler in this process to unload.
#[apply(status)]
fn clUnloadPlatformCompiler(_platform: Arc<Platform>) -> Result<()> {
    Ok(())
}

pub extern "C" fn clUnloadCompiler() -> cl_int {
    CL_SUCCESS
}
