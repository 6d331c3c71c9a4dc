//! Turns the winsys's errors into the pipe interface's.

use trefoil_pipe::Error;
use trefoil_winsys_amdgpu as winsys;

pub fn from_winsys(error: winsys::Error) -> Error {
    match error {
        winsys::Error::OutOfMemory(cause) => Error::OutOfDeviceMemory(cause),
        winsys::Error::DeviceLost(cause) => Error::DeviceLost(cause),
        winsys::Error::Failed(cause) => Error::Failed(cause),
    }
}
