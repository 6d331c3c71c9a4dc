//! Runs LLVM's own passes and its code generator.

use std::time::Duration;

use trefoil_llvm::{Effort, FileKind, Function, Machine, Module};
use trefoil_util::debug;
use trefoil_util::debug::Flag;

use crate::deadline::Deadline;
use crate::{Result, Settings};

/// With more blocks than this, `mem2reg` is too slow.
const MOST_BLOCKS_FOR_MEM2REG: usize = 2000;

/// A call into LLVM is taken to hang once it has had a fixed time, and this for each instruction.
/// It usually needs a fortieth of that.
const TIME_PER_INSTRUCTION: Duration = Duration::from_millis(2);
const TIME_TO_GENERATE: Duration = Duration::from_secs(5);
/// Unrolling may make a short function long.
const TIME_TO_OPTIMIZE: Duration = Duration::from_secs(60);

pub struct Optimizer {
    pub machine: Machine,
    has_deadlines: bool,
}

impl Optimizer {
    /// `plain_effort` is for the code generator when the settings ask for plain code.
    pub fn new(
        [triple, processor, features]: [&str; 3],
        plain_effort: Effort,
        settings: &Settings,
    ) -> Result<Self> {
        let effort = if settings.is_plain { plain_effort } else { Effort::Default };
        let machine = Machine::new(triple, processor, features, effort)?;
        Ok(Self { machine, has_deadlines: settings.has_deadlines })
    }

    /// Runs a pipeline, written as for `opt -passes`.
    pub fn run(&self, module: &Module, passes: &str) -> Result {
        mend_debug_info(module);
        let _deadline = self.deadline(TIME_TO_OPTIMIZE, || size(module));
        self.machine.run(module, passes)
    }

    /// Runs a pipeline of function passes.
    pub fn run_on(&self, function: Function, passes: &str) -> Result {
        function.mend_debug_info();
        // LLVM's passes take their input on trust, and what ours got wrong would be miscompiled.
        assert!(function.is_valid(), "{} is malformed before {passes}", function.name());
        let _deadline = self.deadline(TIME_TO_OPTIMIZE, || function.size());
        self.machine.run_on(function, passes)
    }

    /// Turns variables into values, and then runs `passes`.
    pub fn promote_and_run_on(&self, function: Function, passes: &str) -> Result {
        if function.blocks().len() > MOST_BLOCKS_FOR_MEM2REG {
            function.promote_variables();
        }
        self.run_on(function, &format!("mem2reg,{passes}"))
    }

    /// Runs the code generator.
    pub fn generate(&self, module: Module, file: FileKind) -> Result<Vec<u8>> {
        mend_debug_info(&module);
        debug!(Ir, "{module}");
        let _deadline = self.deadline(TIME_TO_GENERATE, || size(&module));
        if Flag::Asm.is_enabled() {
            let assembly = self.machine.emit(module.clone(), FileKind::Assembly)?;
            debug!(Asm, "{}", String::from_utf8_lossy(&assembly));
        }
        self.machine.emit(module, file)
    }

    fn deadline(&self, fixed: Duration, size: impl FnOnce() -> usize) -> Option<Deadline> {
        self.has_deadlines.then(|| Deadline::after(fixed + TIME_PER_INSTRUCTION * size() as u32))?
    }
}

fn size(module: &Module) -> usize {
    module.definitions().map(Function::size).sum()
}

/// A function that gets debug information may leave its callers in need of some.
pub(crate) fn mend_debug_info(module: &Module) {
    let described = || module.definitions().filter(|it| it.has_debug_info()).count();
    loop {
        let before = described();
        module.definitions().for_each(Function::mend_debug_info);
        if described() == before {
            return;
        }
    }
}
