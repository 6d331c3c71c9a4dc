//! The interface between the state tracker and the drivers.
//!
//! The state tracker validates everything once. A driver may rely on each
//! method's stated conditions, and returns only the errors that cannot be foreseen.

mod caps;
mod compiler;
mod context;
mod dma_buf;
mod gl;
mod grid;
mod image;
mod list;
mod screen;

pub use caps::*;
pub use compiler::*;
pub use context::*;
pub use dma_buf::*;
pub use gl::*;
pub use grid::*;
pub use image::*;
pub use list::*;
pub use screen::*;
pub use trefoil_util::memory::{Extent, HostMemory, Layout, OutOfMemory, Transfer};
pub use trefoil_util::pci::PciAddress;

/// A failure that the caller could not have foreseen. Each holds its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of host memory: {0}")]
    OutOfHostMemory(String),
    #[error("out of device memory: {0}")]
    OutOfDeviceMemory(String),
    #[error("the code cannot be loaded: {0}")]
    BadCode(String),
    /// A kernel faulted or the device was reset. All later work of the context fails too.
    #[error("the device was lost: {0}")]
    DeviceLost(String),
    /// An image that another driver made cannot be used so.
    #[error("{0}")]
    Unsupported(String),
    #[error("the driver failed: {0}")]
    Failed(String),
}

impl From<OutOfMemory> for Error {
    fn from(cause: OutOfMemory) -> Self {
        Self::OutOfHostMemory(cause.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
