//! OpenCL's objects and their behaviour, over the pipe interface.

mod command;
mod context;
mod device;
mod event;
pub mod features;
mod format;
mod grid;
mod image;
mod kernel;
pub mod launch;
mod memory;
mod platform;
mod program;
mod queue;
mod region;
mod sampler;
mod scheduler;
mod storage;
mod svm;
pub mod transfer;

pub use command::{Command, Work};
pub use context::Context;
pub use device::{Device, limits};
pub use event::Event;
pub use format::Format;
pub use grid::Grid;
pub use image::{Image, ImageType};
pub use kernel::{ArgumentValue, Kernel, KernelCode};
pub use memory::{Flags, Mapping, Memory, MemoryKind};
pub use platform::Platform;
pub use program::{Origin, Program};
pub use queue::Queue;
pub use region::Region;
pub use sampler::Sampler;
pub use storage::Access;
