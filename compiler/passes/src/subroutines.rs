//! What a target must know to choose the functions that stay functions.
//!
//! Each list of `functions` has callees before their callers.

use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Function, Place, Value};

use crate::spir;

/// The instructions of each function once its callees are inlined. `stays` is given each function
/// with that size, and tells whether it is called instead.
pub fn inlined_sizes(
    functions: &[Function],
    mut stays: impl FnMut(Function, usize) -> bool,
) -> HashMap<Function, usize> {
    let (mut sizes, mut inlined) = (HashMap::new(), HashMap::new());
    for &function in functions {
        let size = |instruction: Value| {
            instruction.callee().and_then(|callee| inlined.get(&callee).copied()).unwrap_or(1)
        };
        let size = function.instructions().into_iter().map(size).fold(0, usize::saturating_add);
        sizes.insert(function, size);
        if !stays(function, size) {
            inlined.insert(function, size);
        }
    }
    sizes
}

/// The functions that cannot do without their kernel. `needs_kernel` tells the instructions that
/// the target lowers only in an entry.
pub fn bound_to_kernel(
    functions: &[Function],
    needs_kernel: impl Fn(Value) -> bool,
) -> HashSet<Function> {
    with_callers(functions, |function| {
        function.instructions().into_iter().any(|instruction| {
            needs_kernel(instruction) || instruction.operands().into_iter().any(is_local_variable)
        })
    })
}

/// The functions that are called from several places, and are not [`bound_to_kernel`].
pub fn candidates(
    functions: &[Function],
    needs_kernel: impl Fn(Value) -> bool,
) -> HashSet<Function> {
    let bound = bound_to_kernel(functions, needs_kernel);
    let copies_arguments = |function: Function| {
        (0..function.parameters().len() as u32)
            .any(|index| function.attribute(Place::Parameter(index), "byval").is_some())
    };
    let free = functions.iter().copied().filter(|function| !bound.contains(function));
    free.filter(|&function| function.calls().len() > 1 && !copies_arguments(function)).collect()
}

/// The functions that are `chosen`, and all that lead to one.
pub fn with_callers(
    functions: &[Function],
    chosen: impl Fn(Function) -> bool,
) -> HashSet<Function> {
    let mut found = HashSet::new();
    for &function in functions {
        if chosen(function) || callees(function).any(|callee| found.contains(&callee)) {
            found.insert(function);
        }
    }
    found
}

/// One for each call.
pub fn callees(function: Function) -> impl Iterator<Item = Function> {
    function.instructions().into_iter().filter_map(Value::callee)
}

/// The [primitive](crate::primitives) that an instruction calls.
pub fn primitive(instruction: Value) -> Option<Function> {
    instruction.callee().filter(|callee| callee.is_declaration() && !callee.is_intrinsic())
}

fn is_local_variable(value: Value) -> bool {
    match value.as_global() {
        Some(global) => global.address_space() == spir::LOCAL,
        None => {
            value.is_constant()
                && value.as_function().is_none()
                && value.operands().into_iter().any(is_local_variable)
        }
    }
}
