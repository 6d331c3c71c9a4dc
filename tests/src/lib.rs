//! The harness of the tests that go through the ICD loader.
//!
//! They run on Trefoil's first device, so `TREFOIL_DRIVERS` chooses it. The library
//! is the one beside the test program, unless `OCL_ICD_VENDORS` names another.

mod calls;
mod environment;
mod fixture;

pub use std::ffi::{CString, c_void};
pub use std::ptr::{null, null_mut};

pub use calls::*;
pub use environment::{in_own_process, platform, process_status};
pub use fixture::*;
pub use opencl_sys::*;
