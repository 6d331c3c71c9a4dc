//! The harness of the tests that go through the ICD loader.
//!
//! They run on Trefoil's first device, so `TREFOIL_DRIVERS` chooses it. The library
//! is the one beside the test program, unless `OCL_ICD_VENDORS` names another.

#![allow(deprecated, reason = "most applications still use the old calls")]
#![allow(clippy::macro_metavars_in_unsafe, reason = "each use of these macros is a call into C")]
#![allow(clippy::not_unsafe_ptr_arg_deref, reason = "handles are checked by the platform")]

mod calls;
mod command_buffers;
mod environment;
mod fixture;
pub mod gl;
pub mod images;
mod pointers;
mod producers;
mod sharing;
mod skips;
pub mod workloads;

pub use std::ffi::{CString, c_void};
pub use std::ptr::{null, null_mut};

pub use calls::*;
pub use command_buffers::CommandBuffer;
pub use environment::{
    built_file, in_own_process, in_own_process_with, installed_as, platform, process_status,
};
pub use fixture::*;
pub use opencl_sys::*;
pub use pointers::*;
pub use producers::{Producer, assemble, hip_module, vulkan_module};
pub use sharing::*;
pub use skips::{skip_as, skips_under_qemu_user};
