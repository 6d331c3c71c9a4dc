//! A kernel's `local` variables.

use trefoil_llvm::{Function, Module, Value};

use crate::spir;

pub struct Variable {
    pub address: Value,
    pub offset: u64,
    /// The kernel's instructions that name the variable.
    pub users: Vec<Value>,
}

/// Lays out the `local` variables that a function uses. Returns them, and the bytes that they take
/// together.
pub fn lay_out(module: &Module, function: Function) -> (Vec<Variable>, u64) {
    let (mut variables, mut size) = (Vec::new(), 0u64);
    for global in
        module.globals().into_iter().filter(|global| global.address_space() == spir::LOCAL)
    {
        let address = global.value();
        let users = users(address, function);
        let bytes = module.layout().size(global.ty());
        if !users.is_empty() && bytes > 0 {
            // A vector load from the start of an array should stay in one cache line.
            let offset = size.next_multiple_of(
                u64::from(address.alignment()).max(bytes.next_power_of_two().min(64)),
            );
            size = offset + bytes;
            variables.push(Variable { address, offset, users });
        }
    }
    (variables, size)
}

/// The instructions of a function that name a variable.
pub fn users(variable: Value, function: Function) -> Vec<Value> {
    variable.expand_constant_users();
    let is_here = |user: &Value| user.is_instruction() && user.block().function() == function;
    variable.users().into_iter().filter(is_here).collect()
}
