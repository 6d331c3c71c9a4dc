//! The compiler, as a driver sees it.

use trefoil_abi::{Executable, KernelInfo, Specialization};

use crate::Result;

/// Compiles for one screen. Any thread may call, also in a forked child.
pub trait Compiler: Send + Sync {
    /// Builds OpenCL C 3.0, in the application's disk cache but without its options.
    /// It may take seconds, and starts a process unless the cache has the result.
    fn build(&self, source: &str) -> Result<Executable>;

    /// Does ahead what the application's first build would begin with. It is for a driver that
    /// keeps the application waiting anyway, and has a thread to spare.
    fn warm_up(&self);

    /// Compiles the template of a kernel's first variant, with the code options of its program.
    /// It takes as long.
    fn specialize(
        &self,
        kernel: &KernelInfo,
        options: u32,
        wanted: Specialization,
    ) -> Result<Executable>;
}
