//! Joins objects and libraries.

use trefoil_compiler::{Binary, BinaryKind, CodeOptions};
use trefoil_llvm::Module;

pub fn modules(inputs: &[Binary]) -> Result<Module, String> {
    let (first, rest) = inputs.split_first().ok_or("there is nothing to link")?;
    let linked = read(first)?;
    for input in rest {
        linked.link(read(input)?)?;
    }
    Ok(linked)
}

fn read(input: &Binary) -> Result<Module, String> {
    Module::from_bitcode(&input.ir)
        .and_then(|module| module.verify().map(|()| module))
        .map_err(|cause| format!("the program binary's IR is invalid: {cause}"))
}

/// Code is generated for a whole program at once, so accuracy is given up only
/// where every input allows it.
pub fn options(inputs: &[Binary], requested: CodeOptions) -> CodeOptions {
    let allowed = |input: &Binary| {
        let is_closed = input.kind == BinaryKind::Library
            && !input.options.contains(CodeOptions::ENABLE_LINK_OPTIONS);
        if is_closed { input.options } else { input.options | requested }
    };
    let relaxations = CodeOptions::FAST_RELAXED_MATH;
    let inherited: CodeOptions = inputs.iter().map(|input| input.options).collect();
    let demands = (requested | (inherited - CodeOptions::ENABLE_LINK_OPTIONS)) - relaxations;
    demands | inputs.iter().map(allowed).fold(relaxations, CodeOptions::intersection)
}
