//! From a linked `spir64` module to native code, one module a target.

use trefoil_compiler::{CodeOptions, KernelInfo, Target};
use trefoil_llvm::Module;

/// The form of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// The IR that the code generator would get.
    Llvm,
    Assembly,
    /// What the target's driver loads.
    Binary,
}

pub struct Code {
    pub bytes: Vec<u8>,
    pub variables_size: u64,
}

/// Sets LLVM up. Call it once, before any other thread runs.
pub fn initialize() {}

/// Compiles an unoptimised module, and fills in each kernel's usage. The error is a build log.
///
/// It starts with `passes::printf::lower(&module)` and `library::link(&module, target, options)`.
/// The CPU driver takes `fmaf`, `floorf` and their kin from the host's libm where SSE2 needs them.
pub fn compile(
    _module: Module,
    _kernels: &mut [KernelInfo],
    target: &Target,
    _options: CodeOptions,
    _emit: Emit,
) -> Result<Code, String> {
    Err(format!("there is no code generator for {target:?}"))
}
