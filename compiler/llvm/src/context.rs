//! Each thread works in one LLVM context at a time, so no call needs to name it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::null_mut;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use crate::{c_string, take_message};

thread_local! {
    static CURRENT: Cell<LLVMContextRef> = const { Cell::new(null_mut()) };
    static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work` in a new context, and frees that with all its types and constants.
pub fn with_context<T>(work: impl FnOnce() -> T) -> T {
    let context = llvm!(LLVMContextCreate());
    llvm!(LLVMContextSetDiagnosticHandler(context, Some(note_diagnostic), null_mut()));
    let outer = CURRENT.replace(context);
    let result = work();
    CURRENT.set(outer);
    llvm!(LLVMContextDispose(context));
    result
}

/// The context of the innermost [`with_context`].
pub fn current() -> LLVMContextRef {
    let context = CURRENT.get();
    assert!(!context.is_null(), "LLVM is used outside with_context");
    context
}

/// Sets LLVM's process-wide options, as `-mllvm` does. Call it once, before any other thread runs.
pub fn set_options(options: &[&str]) {
    let words: Vec<_> = ["trefoil"].iter().chain(options).map(|word| c_string(word)).collect();
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    let count = pointers.len() as i32;
    llvm!(llvm_sys::support::LLVMParseCommandLineOptions(count, pointers.as_ptr(), crate::NO_NAME));
}

/// On a fatal signal, calls `callback` from the handler. If that returns, the stack is printed.
pub fn on_crash(callback: extern "C" fn()) {
    llvm!(crate::shim::TrefoilOnCrash(callback));
}

/// LLVM's own handler would print the error and exit.
extern "C" fn note_diagnostic(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    if llvm!(LLVMGetDiagInfoSeverity(info)) == LLVMDiagnosticSeverity::LLVMDSError {
        let text = take_message(llvm!(LLVMGetDiagInfoDescription(info)));
        ERRORS.with_borrow_mut(|errors| errors.push(text));
    }
}

/// The errors that LLVM has reported on this thread since the last call.
pub(crate) fn take_errors() -> Result<(), String> {
    let errors = ERRORS.take();
    if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
}
