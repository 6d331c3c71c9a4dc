//! Moves the program's own symbols into a namespace.
//!
//! The compiler, LLVM and the assemblers all give some names a meaning, such as `memcpy`,
//! `__kernel_0` and `WARP_SZ`. No name in a program may be taken for one of those.

use trefoil_llvm::{Function, Module};

/// No identifier has a dot.
const PREFIX: &str = "program.";

pub fn qualify(module: &Module) {
    for function in module.functions() {
        match function.is_declaration() {
            true if !function.value().is_used() => function.erase(),
            true => {}
            false => function.value().set_name(&qualified(&function.name())),
        }
    }
    for global in module.globals() {
        let name = global.value().name();
        match global.initializer() {
            None if !global.value().is_used() => global.erase(),
            // `llvm.used` and its kin would keep what nothing needs.
            Some(_) if name.starts_with("llvm.") && !global.value().is_used() => global.erase(),
            Some(_) => global.value().set_name(&qualified(&name)),
            None => {}
        }
    }
}

/// The symbol of what the program defines under `name`.
pub fn qualified(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// A function's name as its author wrote it, for messages.
pub fn source_name(function: Function) -> String {
    let symbol = function.name();
    trefoil_llvm::demangle(symbol.strip_prefix(PREFIX).unwrap_or(&symbol))
}
