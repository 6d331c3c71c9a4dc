//! What compiled kernels, the state tracker and the drivers agree on: the launch ABI, the targets,
//! and executables. It is plain data, so that a driver need not depend on the compiler.

#![forbid(unsafe_code)]

pub mod amdgpu;
pub mod c;
pub mod check;
pub mod clk;
mod code_object;
pub mod cpu;
mod executable;
pub mod launch;
pub mod nvptx;
mod shape;
mod specialization;
mod target;
mod variant;

pub use code_object::*;
pub use executable::*;
pub use shape::*;
pub use specialization::*;
pub use target::*;
pub use variant::*;
