//! Blocks, which are the only functions whose address a program takes.

use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};

use crate::{Context, Pass, Result};
use crate::{reflect, spir};

pub const PASS: Pass =
    Pass::required("lower-blocks", "Turns the address of a block's kernel into its index", lower);

/// Whether this built-in function needs the launch's enqueue buffer.
pub fn needs_enqueue_buffer(function: Function) -> bool {
    let name = function.name();
    let marks = ["__enqueue_", "__get_kernel_", "get_default_queue", "create_user_event"];
    function.is_declaration()
        && marks.iter().chain(&["ocl_clkevent"]).any(|mark| name.contains(mark))
}

/// Turns a pointer to a block's kernel into the kernel's index. A literal's pointer to its
/// block's function becomes null, as the front ends call that by its name.
fn lower(module: &Module, _: &Context<'_>) -> Result {
    let (generic, kernels) = (Type::pointer(spir::GENERIC), reflect::kernel_functions(module));
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let is_cast = |user: &Value| user.is_constant() && user.ty() == generic;
        for pointer in function.value().users().into_iter().filter(is_cast) {
            let index = kernels.iter().position(|&kernel| kernel == function);
            let index = Value::i64(index.unwrap_or(0) as i64);
            pointer.replace_uses_with(Builder::at_start(function.entry()).cast(
                Opcode::IntToPtr,
                index,
                generic,
            ));
        }
    }
    Ok(())
}
