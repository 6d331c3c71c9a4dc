//! Loaded kernels.

use std::sync::Arc;

use trefoil_abi::nvptx::{NvptxCode, NvptxKernel};
use trefoil_abi::{Executable, KernelInfo};
use trefoil_pipe::{Error, Program, Result};
use trefoil_winsys_cuda::{self as cuda, Context, Function, Module};

use crate::error::from_cuda;

pub struct NvidiaProgram {
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    pub function: Function,
    pub kernarg_size: u32,
    pub needs: NvptxKernel,
    max_threads: u32,
}

impl NvidiaProgram {
    pub fn load(
        context: &Arc<Context>,
        executable: &Executable,
        shared_limit: u32,
    ) -> Result<Self> {
        let code: NvptxCode = trefoil_abi::decode(&executable.code).map_err(Error::BadCode)?;
        let module = Module::load(context, code.ptx).map_err(from_cuda)?;
        let load = |(index, (info, needs)): (usize, (&KernelInfo, NvptxKernel))| {
            let function = module.function(&trefoil_abi::entry_name(index))?;
            // Alignment takes a little more than the local memory that the application asked for.
            function.allow_shared_memory(shared_limit)?;
            Ok(Kernel {
                max_threads: function.max_threads_per_block()?,
                kernarg_size: info.kernarg_size,
                needs,
                function,
            })
        };
        let kernels = executable.kernels.iter().zip(code.kernels).enumerate().map(load);
        Ok(Self { kernels: kernels.collect::<cuda::Result<_>>().map_err(from_cuda)? })
    }
}

impl Program for NvidiaProgram {
    fn max_threads_per_block(&self, kernel: usize) -> u32 {
        self.kernels[kernel].max_threads
    }

    fn preferred_threads_per_block(&self, kernel: usize) -> u32 {
        self.kernels[kernel].max_threads.min(256)
    }
}
