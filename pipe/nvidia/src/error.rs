//! Turns CUDA's errors into the pipe interface's.

use trefoil_pipe::Error;
use trefoil_winsys_cuda as cuda;

pub fn from_cuda(error: cuda::Error) -> Error {
    match error {
        cuda::Error::OutOfMemory(cause) => Error::OutOfDeviceMemory(cause),
        cuda::Error::BadCode(cause) => Error::BadCode(cause),
        cuda::Error::ContextLost(cause) => Error::DeviceLost(cause),
        cuda::Error::Failed(cause) => Error::Failed(cause),
    }
}
