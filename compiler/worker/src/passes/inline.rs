//! Makes each entry one function. What a value is like across work-items is only known
//! where it is used, and OpenCL has neither recursion nor pointers to functions.

use std::collections::HashMap;

use trefoil_llvm::{Attribute, Function, Module, Opcode, Place, Value};

use super::hostcall::is_sender;
use super::symbols::source_name;
use super::trap;
use crate::primitives;
use crate::target::Optimizer;

/// Callees are tidied first, so that what is copied many times is small.
const TIDY: &str = "function(sroa<modify-cfg>,early-cse,simplifycfg)";

/// `keep` is given all functions, callees first, and returns those to leave as they are.
/// So does this. The error is a build log.
pub fn all(
    module: &Module,
    entries: &[Function],
    optimizer: &Optimizer,
    keep: fn(&[Function]) -> Vec<Function>,
) -> Result<Vec<Function>, String> {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        for name in ["noinline", "optnone", "alwaysinline"] {
            function.remove_attribute(Place::Function, name);
        }
        if !entries.contains(&function) {
            function.make_internal();
        }
    }
    for global in module.globals() {
        match global.initializer() {
            Some(_) => global.make_internal(),
            None if global.value().is_used() => {
                return Err(format!("undefined variable {}", global.value().name()));
            }
            None => {}
        }
    }
    optimizer.run(module, &format!("globaldce,{TIDY}"))?;

    let (mut finished, mut order) = (HashMap::new(), Vec::new());
    entries.iter().try_for_each(|&entry| visit(entry, &mut finished, &mut order))?;
    let kept = keep(&order);
    let kept_names: Vec<_> = kept.iter().map(|function| function.name()).collect();
    let inline = |functions: Vec<Function>| {
        for function in functions {
            function.add_attribute(Place::Function, Attribute::flag("alwaysinline"));
        }
        optimizer.run(module, &format!("cgscc(inline<only-mandatory>,{TIDY}),globaldce"))
    };
    let is_delayed = |function: &Function| trap::delays_inlining(module, *function);
    order.retain(|each| !entries.contains(each) && !kept.contains(each) && !is_delayed(each));
    let has_delayed = module.functions().iter().any(is_delayed);
    inline(order)?;
    if has_delayed {
        entries.iter().try_for_each(|&entry| trap::add_exits(module, entry, optimizer))?;
        inline(module.functions().into_iter().filter(|&each| is_sender(each)).collect())?;
    }
    for &entry in entries {
        primitives::lower(module, entry, primitives::LAUNCH, |_, _| Some(entry.parameters()[0]));
    }
    Ok(kept_names.iter().filter_map(|name| module.function(name)).collect())
}

/// Adds a function to `order` after its callees. `finished` holds false for those on the current path.
fn visit(
    function: Function,
    finished: &mut HashMap<Function, bool>,
    order: &mut Vec<Function>,
) -> Result<(), String> {
    match finished.get(&function) {
        Some(true) => return Ok(()),
        Some(false) => {
            return Err(format!(
                "{} is recursive, which OpenCL does not allow",
                source_name(function)
            ));
        }
        None => finished.insert(function, false),
    };
    for call in function.instructions().into_iter().filter(|call| call.is(Opcode::Call)) {
        let callee =
            call.callee().ok_or("calls through pointers and inline assembly are not supported")?;
        if callee.is_declaration() {
            continue;
        }
        let types: Vec<_> = call.arguments().into_iter().map(Value::ty).collect();
        if call.ty().function(&types) != callee.ty() {
            return Err(format!(
                "{} is called with other types than it is defined with",
                source_name(callee)
            ));
        }
        visit(callee, finished, order)?;
    }
    finished.insert(function, true);
    order.push(function);
    Ok(())
}
