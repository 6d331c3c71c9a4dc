//! The compiler as the platform sees it. This crate links no LLVM: the work is
//! done by `trefoil-cc` processes.

#![deny(unsafe_code)]

pub mod abi;
mod cache;
mod checksum;
pub mod clk;
mod compiler;
mod container;
mod dependency;
mod encoding;
mod executable;
pub mod features;
mod host;
mod installation;
pub mod limits;
pub mod native;
mod options;
mod pool;
pub mod printf;
pub mod protocol;
mod request;
pub mod rocm;
pub mod spirv;
mod sys;
mod target;
mod words;
mod worker;

pub use compiler::Compiler;
pub use dependency::{Dependency, Entry};
pub use executable::*;
pub use installation::driver_version;
pub use options::{CodeOptions, Options, Preprocessor, ShaderLanguage, Stage};
pub use request::*;
pub use target::*;
