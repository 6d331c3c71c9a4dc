//! Keeps a program as a template, from which each kernel is compiled when a launch first needs it.
//!
//! Only then is it known which widths will run, and most programs launch few of their kernels.

use std::collections::HashSet;

use trefoil_abi::KernelUsage;
use trefoil_llvm::{Function, Module};
use trefoil_passes::analysis::local;
use trefoil_passes::property::Property;
use trefoil_passes::{Context, Pass, Result, inline, kernel};

use super::strides;

pub const PASS: Pass = Pass::optional(
    "compile-for-launches",
    "Keeps the program as a template, so that each launch gets only the code that suits it",
    run,
);

/// The [strides](trefoil_abi::cpu::Template::strides) of an entry. It lacks this if there is no template.
pub const STRIDES: Property<Vec<u32>> = Property::new("trefoil-strides");

/// Besides those that work on each element of a vector, the intrinsics that x86 is sure to compile.
const SURE_INTRINSICS: [&str; 11] = [
    "llvm.mem",
    "llvm.lifetime.",
    "llvm.assume",
    "llvm.expect",
    "llvm.prefetch",
    "llvm.is.",
    "llvm.objectsize",
    "llvm.vector.reduce.",
    "llvm.experimental.noalias.",
    "llvm.frexp",
    "llvm.ldexp",
];

fn run(module: &Module, cx: &Context<'_>) -> Result {
    // An error must come from the build, so a program that may yet fail is compiled at once.
    let is_sure = |function: Function| {
        function.intrinsic_name().is_none_or(|name| {
            function.widens()
                || name.ends_with(".with.overflow")
                || SURE_INTRINSICS.iter().any(|start| name.starts_with(start))
        })
    };
    if !module.functions().into_iter().all(is_sure) {
        return Ok(());
    }
    let from_ids = strides::values_from_ids(module);
    for entry in kernel::entries(module) {
        STRIDES.set(entry, strides::find(entry, &from_ids));
        cx.remark(entry, "it can be compiled for each shape of launch");
    }
    Ok(())
}

/// Reads a kernel out of a template, as the only one of its module.
pub fn extract(bitcode: &[u8], index: usize) -> Result<Module> {
    let name = trefoil_abi::entry_name(index);
    let is_wanted = |function: Function| function.name() == name || inline::IS_PINNED.get(function);
    let module = Module::extract_all(bitcode, is_wanted)?;
    let entry = *kernel::entries(&module).first().ok_or("the template lacks the kernel")?;
    kernel::renumber(entry, 0);
    kernel::KERNEL.set(entry, 0);
    Ok(module)
}

/// An entry and all that it calls.
pub fn reachable(entry: Function) -> HashSet<Function> {
    let (mut found, mut pending) = (HashSet::new(), vec![entry]);
    while let Some(function) = pending.pop() {
        if !function.is_declaration() && found.insert(function) {
            pending.extend(function.instructions().into_iter().filter_map(|call| call.callee()));
        }
    }
    found
}

/// Notes the memory that a kernel declares. Its code may turn out to need less.
pub fn estimate_memory(module: &Module, entry: Function, usage: &mut KernelUsage) {
    for function in reachable(entry) {
        usage.local_size += local::lay_out(module, function).1;
        for array in function.variables() {
            let size = module.layout().size(array.allocated_type());
            usage.private_size = usage.private_size.saturating_add(size);
        }
    }
}
