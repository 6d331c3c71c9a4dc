//! The compiler as the platform sees it. This crate links no LLVM: the work is
//! done by `trefoil-cc` processes.

#![deny(unsafe_code)]

pub mod abi;
mod executable;
mod request;
mod target;

pub use executable::*;
pub use request::*;
pub use target::*;
