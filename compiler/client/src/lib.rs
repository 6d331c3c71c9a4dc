//! The compiler as the platform sees it. This crate links no LLVM: the work is
//! done by `trefoil-cc` processes.

#![deny(unsafe_code)]

mod cache;
mod checksum;
mod compiler;
mod container;
mod dependency;
pub mod features;
mod installation;
mod language;
pub mod limits;
mod options;
mod pool;
pub mod printf;
pub mod protocol;
mod request;
pub mod rocm;
pub mod spirv;
mod sys;
mod words;
mod worker;

use trefoil_abi::{Executable, Target};
use trefoil_util::encoding;

pub use compiler::Compiler;
pub use dependency::{Dependency, Entry};
pub use installation::driver_version;
pub use language::{Language, dotted};
pub use options::{CodeOptions, Options, Preprocessor, ShaderLanguage, Stage};
pub use request::*;
