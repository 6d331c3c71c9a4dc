//! Debug information.

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;

use crate::shim::*;
use crate::{Builder, Function, Value, c_string};

impl Function {
    pub fn has_debug_info(self) -> bool {
        !llvm!(LLVMGetSubprogram(self.value().0)).is_null()
    }

    /// Makes the debug information valid again, after code has been moved here or added.
    pub fn mend_debug_info(self) {
        llvm!(TrefoilMendDebugInfo(self.value().0));
    }

    /// Keeps the variables that lie at offsets from parameters visible throughout.
    pub fn anchor_variables(self) {
        llvm!(TrefoilAnchorVariables(self.value().0));
    }

    /// Shows some of its integer parameters to a debugger, as an array of `size_t`.
    pub fn show_parameters(self, name: &str, parameters: &[Value]) {
        let (name, start) = (c_string(name), parameters.as_ptr().cast());
        llvm!(TrefoilShowParameters(self.value().0, name.as_ptr(), start, parameters.len()));
    }
}

impl Builder {
    /// Gives what follows the line of `instruction`.
    pub fn locate_at(&self, instruction: Value) {
        llvm!(LLVMSetCurrentDebugLocation2(self.0, LLVMInstructionGetDebugLoc(instruction.0)));
    }
}
