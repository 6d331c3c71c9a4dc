//! Loaded kernels.

use std::sync::Arc;

use trefoil_compiler::{Executable, KernelInfo, native};
use trefoil_pipe::{Program, Result};
use trefoil_winsys_cuda::{Context, Function, Module};

pub struct NvidiaProgram {
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    pub function: Function,
    pub block_size: usize,
    max_threads: u32,
}

impl NvidiaProgram {
    pub fn load(
        context: &Arc<Context>,
        executable: &Executable,
        shared_limit: u32,
    ) -> Result<Self> {
        let module = Module::load(context, &executable.code)?;
        let load = |(index, info): (usize, &KernelInfo)| {
            let function = module.function(&native::entry_name(index))?;
            // Alignment takes a little more than the local memory that the application asked for.
            function.allow_shared_memory(shared_limit)?;
            Ok(Kernel {
                max_threads: function.max_threads_per_block()?,
                block_size: info.block_size as usize,
                function,
            })
        };
        Ok(Self {
            kernels: executable.kernels.iter().enumerate().map(load).collect::<Result<_>>()?,
        })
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
