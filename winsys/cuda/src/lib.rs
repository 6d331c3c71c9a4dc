//! The CUDA driver API, loaded at run time: no toolkit is needed to build or to run.
//!
//! Trefoil works in a context of its own, which is current only for the length of
//! a call, so an application that uses CUDA itself finds its own as it left it.

mod api;
mod device;
mod error;
mod graph;
mod graphics;
mod memory;
mod module;
mod stream;
mod texture;

pub use api::Handle;
pub use device::{Attribute, Context, Device, check_available, devices};
pub use error::{Error, Result};
pub use graph::{Graph, Launch, Step};
pub use graphics::GraphicsResource;
pub use memory::{Allocation, MemoryType, Pinned};
pub use module::{Function, Module};
pub use stream::{Event, Stream};
pub use texture::{Addressing, Channel, Texture, TextureView};
