//! The front ends. Each makes unoptimised `spir64` IR, which program binaries store.

pub mod clc;
pub mod link;
mod mangling;
pub mod shader;
pub mod spirv;
