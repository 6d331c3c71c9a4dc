//! Makes each entry one function. What a value is like across work-items is only known
//! where it is used, and OpenCL has neither recursion nor pointers to functions.

use std::collections::HashMap;

use trefoil_llvm::{Attribute, Function, Module, Opcode, Place};

use crate::target::Optimizer;

/// Callees are tidied first, so that what is copied many times is small.
const PASSES: &str = "globaldce,cgscc(inline<only-mandatory>,function(sroa<modify-cfg>,early-cse,simplifycfg)),globaldce";

/// The error is a build log.
pub fn all(module: &Module, entries: &[Function], optimizer: &Optimizer) -> Result<(), String> {
    let mut finished = HashMap::new();
    entries.iter().try_for_each(|&entry| refuse_recursion(entry, &mut finished))?;

    for function in module.functions() {
        if !function.is_declaration() && !entries.contains(&function) {
            function.make_internal();
            for name in ["noinline", "optnone"] {
                function.remove_attribute(Place::Function, name);
            }
            function.add_attribute(Place::Function, Attribute::flag("alwaysinline"));
        }
    }
    for global in module.globals() {
        match global.initializer() {
            // `llvm.used` and its kin would keep what nothing needs.
            _ if global.value().name().starts_with("llvm.") => global.erase(),
            Some(_) => global.make_internal(),
            None if global.value().is_used() => {
                return Err(format!("undefined variable {}", global.value().name()));
            }
            None => {}
        }
    }
    optimizer.run(module, PASSES)?;

    // What is left is called through a block, or by another type than it has.
    for call in
        entries.iter().flat_map(|entry| entry.instructions()).filter(|call| call.is(Opcode::Call))
    {
        match call.callee() {
            Some(callee) if callee.is_declaration() => {}
            Some(callee) => {
                return Err(format!(
                    "{} is called with other types than it is defined with",
                    callee.demangled_name()
                ));
            }
            None => {
                return Err("calls through pointers and inline assembly are not supported".into());
            }
        }
    }
    Ok(())
}

/// `finished` holds false for the functions on the current path.
fn refuse_recursion(
    function: Function,
    finished: &mut HashMap<Function, bool>,
) -> Result<(), String> {
    match finished.get(&function) {
        Some(true) => return Ok(()),
        Some(false) => {
            return Err(format!(
                "{} is recursive, which OpenCL does not allow",
                function.demangled_name()
            ));
        }
        None => finished.insert(function, false),
    };
    for callee in function.instructions().into_iter().filter_map(|call| call.callee()) {
        refuse_recursion(callee, finished)?;
    }
    finished.insert(function, true);
    Ok(())
}
