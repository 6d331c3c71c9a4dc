//! The objects of an application's OpenGL or OpenGL ES context.
//!
//! Trefoil reaches them from a context of its own in the application's share group, which is current
//! on a thread of its own. So the application's bindings, errors and current context stay as they are.
//! Only calls that change none of those are made in the application's context.
//! No library is linked or loaded: the functions come from those that the application has loaded.

#[macro_use]
mod api;

mod context;
mod egl;
mod fetch;
mod format;
mod glx;
mod group;
mod interop;
mod object;
mod transfer;
mod window_system;

pub use context::{Context, Renderer};
pub use format::{Channels, Format, Number};
pub use group::{Fence, ShareGroup};
pub use interop::Export;
pub use object::{Object, Target};
pub use window_system::Display;

/// Each holds its cause.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the OpenGL context cannot be shared with: {0}")]
    Context(String),
    #[error("{0}")]
    Object(String),
    #[error("{0}")]
    Level(String),
    #[error("{0}")]
    Format(String),
    #[error("{0}")]
    Unsupported(String),
    #[error("OpenGL failed: {0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;
