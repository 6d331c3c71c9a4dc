//! Lowers a kernel's arguments onto the launch ABI.

use std::mem::offset_of;

use trefoil_compiler::{Argument, ArgumentKind, KernelInfo, abi, native};
use trefoil_llvm::{Attribute, Builder, Function, Module, Opcode, Place, Type, Value};

use crate::{primitives, spir};

/// Adds a function that takes the launch block and calls the kernel.
pub fn add(module: &Module, index: usize, info: &KernelInfo) -> Function {
    let kernel = module.function(&super::symbols::qualified(&info.name));
    let kernel = kernel.expect("reflection found the kernel in this module");
    let entry = module.add_function(
        &native::entry_name(index),
        Type::void().function(&[Type::pointer(spir::CONSTANT)]),
    );
    describe_block(entry, info);
    lower_buffer_lengths(module, kernel, info);

    let b = Builder::at_end(entry.append_block());
    let block = entry.parameters()[0];
    let by_value = |index: usize| kernel.attribute(Place::Parameter(index as u32), "byval");
    let load = |(index, (argument, parameter)): (usize, (&Argument, Value))| {
        let (slot, ty) = (b.offset_by(block, argument.offset.into()), parameter.ty());
        match (argument.kind, by_value(index)) {
            (ArgumentKind::Value { size }, Some(by_value)) => {
                let alignment = 1 << (argument.offset | abi::MAX_ALIGNMENT as u32).trailing_zeros();
                let copy = b.variable(by_value.as_type()).set_alignment(alignment);
                let call = b.intrinsic(
                    "llvm.memcpy",
                    Type::void(),
                    &[copy, slot, Value::i64(size.into()), Value::bool(false)],
                );
                for pointer in [0, 1] {
                    call.add_attribute(
                        Place::Parameter(pointer),
                        Attribute::number("align", alignment.into()),
                    );
                }
                copy
            }
            (ArgumentKind::Value { .. } | ArgumentKind::Global | ArgumentKind::Queue, _) => {
                load_invariant(&b, ty, slot)
            }
            // A target that has no constant space of its own can then see where this points.
            (ArgumentKind::Constant, _) => b.cast(
                Opcode::AddrSpaceCast,
                load_invariant(&b, Type::pointer(spir::GLOBAL), slot),
                ty,
            ),
            (ArgumentKind::Local, _) => {
                let start =
                    b.call(primitives::declare_query(module, primitives::DYNAMIC_LOCAL, ty), &[]);
                b.offset(start, b.resize(load_invariant(&b, Type::int(32), slot), Type::int(64)))
            }
            (ArgumentKind::Sampler, _) => {
                b.cast(Opcode::IntToPtr, load_invariant(&b, Type::int(32), slot), ty)
            }
            (ArgumentKind::Image(_) | ArgumentKind::Pipe, _) if info.enqueues => {
                let field = |base, offset| load_invariant(&b, ty, b.offset_by(base, offset as u64));
                let buffer = field(block, offset_of!(abi::LaunchHeader, enqueue_buffer));
                let lasting = field(buffer, offset_of!(abi::EnqueueHeader, arguments));
                b.offset_by(lasting, argument.offset.into())
            }
            (ArgumentKind::Image(_) | ArgumentKind::Pipe, _) => slot,
        }
    };
    let arguments: Vec<_> =
        info.arguments.iter().zip(kernel.parameters()).enumerate().map(load).collect();
    b.call(kernel, &arguments);
    b.ret(None);
    entry
}

fn lower_buffer_lengths(module: &Module, kernel: Function, info: &KernelInfo) {
    primitives::lower(module, kernel, primitives::BUFFER_LENGTH, |b, operands| {
        let argument = &info.arguments[operands[0].as_int()? as usize];
        let offset = u64::from(argument.offset) + offset_of!(abi::BufferArgument, length) as u64;
        let launch = Type::pointer(spir::CONSTANT);
        let block = b.call(primitives::declare_query(module, primitives::LAUNCH, launch), &[]);
        Some(load_invariant(b, Type::int(64), b.offset_by(block, offset)))
    });
}

/// Tells LLVM that a function's first parameter is the launch block, which never changes.
pub fn describe_block(function: Function, info: &KernelInfo) {
    for attribute in [
        Attribute::flag("noalias"),
        Attribute::flag("readonly"),
        Attribute::number("align", 16),
        Attribute::number("dereferenceable", info.block_size.into()),
    ] {
        function.add_attribute(Place::Parameter(0), attribute);
    }
}

pub fn load_invariant(b: &Builder, ty: Type, address: Value) -> Value {
    b.load(ty, address).set_metadata("invariant.load", Value::node(&[]))
}

/// The fixed place in the launch block, a function's first parameter, that a pointer leads to.
pub fn offset_in_block(function: Function, mut pointer: Value) -> Option<u32> {
    let (block, mut place) = (function.parameters()[0], 0);
    while pointer != block {
        let (offset, terms) =
            pointer.is(Opcode::Gep).then(|| pointer.gep_offsets(function.layout()))?;
        (pointer, place) = (terms.is_empty().then(|| pointer.operand(0))?, place + offset);
    }
    place.try_into().ok()
}
