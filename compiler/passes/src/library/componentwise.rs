//! Makes a vector overload from a scalar one.

use trefoil_builtins::Signature;
use trefoil_llvm::{Builder, Module, Value};

/// Gives the declaration `name` a body, unless it does not return a vector like its arguments.
pub fn define(library: &Module, name: &str, scalar: &str, signature: &Signature) {
    let Some(function) = library.function(name) else { return };
    let (result, parameters) = (function.ty().result(), function.parameters());
    if Some(result.lanes()) != signature.components() {
        return;
    }
    let types: Vec<_> = parameters.iter().map(|parameter| parameter.ty().element()).collect();
    let scalar = library.declare(scalar, result.element().function(&types));
    if scalar.ty() != result.element().function(&types) {
        return;
    }

    let builder = Builder::at_end(function.append_block());
    let vector = (0..result.lanes()).fold(result.poison(), |vector, lane| {
        let index = Value::i32(lane as i32);
        let arguments = parameters.iter().zip(&signature.parameters).map(|(&value, parameter)| {
            match (parameter.components, parameter.pointer.is_empty()) {
                (1, _) => value,
                (_, true) => builder.extract(value, index),
                (_, false) => builder.offset_by(value, u64::from(lane) * parameter.element_size),
            }
        });
        builder.insert(vector, builder.call(scalar, &arguments.collect::<Vec<_>>()), index)
    });
    builder.ret(Some(vector));
}
