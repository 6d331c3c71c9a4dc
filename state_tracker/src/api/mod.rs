//! The C entry points. They check arguments and convert handles, and leave the rest to `core`.

#![allow(clippy::too_many_arguments, reason = "the signatures are OpenCL's")]

#[macro_use]
mod entry;

mod absent;
mod argument;
mod buffer;
mod build;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod event;
mod external;
mod gl;
mod icd;
mod image;
mod image_transfer;
mod info;
mod kernel;
mod kernel_info;
mod launch;
mod memory;
mod mutable_dispatch;
mod overrides;
mod platform;
mod program;
mod queue;
mod sampler;
mod semaphore;
mod svm;
mod usm;
mod vendor_info;

pub use icd::{DISPATCH, Table};

/// What every file of entry points needs.
mod prelude {
    pub use std::ffi::{c_char, c_void};
    pub use std::sync::Arc;

    pub use macro_rules_attribute::apply;
    pub use opencl_sys::*;

    pub use super::argument::{In, Out, Reference, UserData};
    pub use super::info::Info;
    pub use crate::core::*;
    pub use crate::error::Result;
    pub use crate::object::Object;
}
