//! Lowers the alignment that accesses claim to that of one element.
//!
//! Programs cast any float's address to `float4 *`, and wrap memory from `malloc` in buffers of
//! `float8`. x86 has vector moves that fault on such addresses, and they are no faster. LLVM
//! raises the alignment again wherever it can prove more.

use trefoil_llvm::{Attribute, Module, Opcode, Place, Type, TypeKind};
use trefoil_passes::{Context, Pass, Result};

pub const PASS: Pass = Pass::required(
    "relax-alignment",
    "Lowers the alignment that accesses claim to that of an element",
    run,
);

/// The size of the largest scalar.
const LARGEST_ELEMENT: u64 = 8;

fn run(module: &Module, _: &Context<'_>) -> Result {
    let layout = module.layout();
    for function in module.functions() {
        for (index, _) in (0..).zip(function.parameters()) {
            let parameter = Place::Parameter(index);
            // The alignment of a struct that is passed by value is that of its copy.
            if function.attribute(parameter, "byval").is_none() {
                function.remove_attribute(parameter, "align");
            }
        }
        for instruction in function.instructions() {
            let accessed = match instruction.opcode() {
                Some(Opcode::Load) => instruction.ty(),
                Some(Opcode::Store) => instruction.operand(0).ty(),
                Some(Opcode::Call) => {
                    for (index, _) in (0..).zip(instruction.arguments()) {
                        if instruction.argument_alignment(index) > LARGEST_ELEMENT {
                            let relaxed = Attribute::number("align", LARGEST_ELEMENT);
                            instruction.add_attribute(Place::Parameter(index), relaxed);
                        }
                    }
                    continue;
                }
                _ => continue,
            };
            let element = if is_aggregate(accessed) {
                LARGEST_ELEMENT
            } else {
                layout.size(accessed.element())
            };
            instruction.set_alignment(instruction.alignment().min(element as u32));
        }
    }
    Ok(())
}

fn is_aggregate(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Array(..) | TypeKind::Struct | TypeKind::Opaque)
}
