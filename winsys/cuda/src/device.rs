//! Cards, and contexts on them.

use std::ffi::{CStr, c_int};

use crate::api::{self, Api, Handle, call};
use crate::{Error, Result};

/// CUDA 12.1, the first that reads PTX 8.1.
const OLDEST_DRIVER: c_int = 12010;

/// Keeps the memory of private arrays from one launch to the next.
const CONTEXT_FLAGS: u32 = 0x10;

#[derive(Clone, Copy)]
pub struct Device {
    api: &'static Api,
    handle: c_int,
}

/// `CUdevice_attribute`.
#[derive(Clone, Copy)]
pub enum Attribute {
    MaxThreadsPerBlock = 1,
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    MaxSharedMemory = 8,
    WarpSize = 10,
    MaxRegistersPerBlock = 12,
    ClockKhz = 13,
    Multiprocessors = 16,
    HasTimeLimit = 17,
    IsIntegrated = 18,
    HasEcc = 32,
    PciBus = 33,
    PciDevice = 34,
    L2Size = 38,
    CopyEngines = 40,
    PciDomain = 50,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    SharesHostAddresses = 91,
    MaxSharedMemoryOnRequest = 97,
}

/// The error says why there are none.
pub fn devices() -> Result<Vec<Device>> {
    let (api, mut version, mut count) = (api::get()?, 0, 0);
    call!(api, cuDriverGetVersion(&mut version))?;
    if version < OLDEST_DRIVER {
        return Err(Error::Failed(format!(
            "the driver is for CUDA {}.{}, and 12.1 is needed",
            version / 1000,
            version % 1000 / 10
        )));
    }
    call!(api, cuInit(0))?;
    call!(api, cuDeviceGetCount(&mut count))?;
    let device = |ordinal| {
        let mut handle = 0;
        call!(api, cuDeviceGet(&mut handle, ordinal)).map(|()| Device { api, handle })
    };
    (0..count).map(device).collect()
}

/// Fails in a forked child, and once the library's exit handler has run.
pub fn check_available() -> Result<()> {
    let api = api::get()?;
    call!(api, cuDeviceGetCount(&mut 0))
}

impl Device {
    pub fn attribute(self, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        call!(self.api, cuDeviceGetAttribute(&mut value, attribute as c_int, self.handle))
            .map(|()| value as u32)
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(
            self.api,
            cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, self.handle)
        )?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub fn uuid(self) -> Result<[u8; 16]> {
        let mut uuid = [0; 16];
        call!(self.api, cuDeviceGetUuid_v2(&mut uuid, self.handle)).map(|()| uuid)
    }

    pub fn memory_size(self) -> Result<u64> {
        let mut size = 0;
        call!(self.api, cuDeviceTotalMem_v2(&mut size, self.handle)).map(|()| size as u64)
    }
}

pub struct Context {
    pub(crate) api: &'static Api,
    handle: Handle,
}

impl Context {
    pub fn new(Device { api, handle: device }: Device) -> Result<Self> {
        let mut handle = Handle::default();
        call!(api, cuCtxCreate_v2(&mut handle, CONTEXT_FLAGS, device))?;
        call!(api, cuCtxPopCurrent_v2(&mut handle))?;
        Ok(Self { api, handle })
    }

    pub(crate) fn enter<T>(&self, work: impl FnOnce(&Api) -> Result<T>) -> Result<T> {
        call!(self.api, cuCtxPushCurrent_v2(self.handle))?;
        let result = work(self.api);
        let left = call!(self.api, cuCtxPopCurrent_v2(&mut Handle::default()));
        result.and_then(|value| left.map(|()| value))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = call!(self.api, cuCtxDestroy_v2(self.handle));
    }
}
