//! Runs LLVM's passes and code generator, and shows their work to `TREFOIL_DEBUG`.

use trefoil_llvm::{FileKind, Function, Machine, Module};
use trefoil_util::debug;
use trefoil_util::debug::Flag;

use super::Emit;

/// From here on `mem2reg` is too slow.
const COUNTLESS_BLOCKS: usize = 2000;

pub struct Optimizer {
    pub machine: Machine,
}

impl Optimizer {
    pub fn run(&self, module: &Module, passes: &str) -> Result<(), String> {
        self.machine.run(module, passes)?;
        debug!(Passes, "after {passes}:\n{module}");
        Ok(())
    }

    pub fn run_on(&self, function: Function, passes: &str) -> Result<(), String> {
        debug!(Passes, "before {passes}:\n{:?}", function.value());
        // LLVM's passes take their input on trust, and what ours got wrong would be miscompiled.
        if !function.is_valid() {
            return Err(format!(
                "internal error: {} is malformed before {passes}",
                function.name()
            ));
        }
        self.machine.run_on(function, passes)
    }

    /// Turns variables into values, and then runs `passes`.
    pub fn promote_and_run_on(&self, function: Function, passes: &str) -> Result<(), String> {
        if function.blocks().len() > COUNTLESS_BLOCKS {
            function.promote_variables();
        }
        self.run_on(function, &format!("mem2reg,{passes}"))
    }

    /// Makes the text that `emit` asks for, or else gives the generated file to `package`.
    pub fn finish(
        &self,
        module: Module,
        emit: Emit,
        file: FileKind,
        package: impl FnOnce(Vec<u8>) -> Result<Vec<u8>, String>,
    ) -> Result<Vec<u8>, String> {
        debug!(Ir, "{module}");
        if Flag::Asm.is_enabled() {
            debug!(
                Asm,
                "{}",
                String::from_utf8_lossy(&self.machine.emit(module.clone(), FileKind::Assembly)?)
            );
        }
        match emit {
            Emit::Llvm => Ok(module.to_string().into()),
            Emit::Assembly => self.machine.emit(module, FileKind::Assembly),
            Emit::Binary => package(self.machine.emit(module, file)?),
        }
    }
}
