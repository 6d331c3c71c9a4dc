//! Lowers a kernel's arguments onto the launch ABI.

use std::mem::offset_of;

use trefoil_abi::{Argument, ArgumentKind, KernelInfo, entry_name, launch as abi};
use trefoil_llvm::{Attribute, Builder, Function, Module, Opcode, Place, Type, Value};

use crate::{Context, Pass, Result, check, handles, kernel, primitives, reflect, spir};

pub const PASS: Pass = Pass::required(
    "lower-arguments",
    "Gives each kernel an entry that unpacks the kernarg segment",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let kernels = reflect::kernels(module, cx.settings.options)?;
    for (index, (kernel, info)) in
        reflect::kernel_functions(module).into_iter().zip(kernels).enumerate()
    {
        let entry = add_entry(module, kernel, &entry_name(index), &info);
        let is_handle = |argument: &&Argument| {
            matches!(argument.kind, ArgumentKind::Image(_) | ArgumentKind::Pipe)
        };
        let handles = info.arguments.iter().filter(is_handle).map(|argument| argument.offset);
        check::note_layout(entry, &info);
        kernel::ENTRY.set(entry, index);
        kernel::KERNEL.set(entry, index);
        kernel::BUFFERS.set(entry, info.buffer_offsets().collect());
        kernel::HANDLES.set(entry, handles.collect());
        kernel::REQUIRED_SIZE.set(entry, info.required_local_size.into_iter().flatten().collect());
        if let Some(most) = kernel::MAX_REGISTERS.find(kernel) {
            kernel::MAX_REGISTERS.set(entry, most);
        }
        kernel::NAME.set(entry, info.name);
    }
    Ok(())
}

fn add_entry(module: &Module, kernel: Function, name: &str, info: &KernelInfo) -> Function {
    let entry = module.add_function(name, Type::void().function(&[Type::pointer(spir::CONSTANT)]));
    kernel.set_calling_convention(spir::FUNCTION_CONVENTION);
    describe_kernarg(entry, info.kernarg_size);
    lower_buffer_lengths(module, kernel, info);

    let b = Builder::at_end(entry.append_block());
    let (kernarg, pointer) = (kernel::kernarg(entry), Type::pointer(spir::CONSTANT));
    let by_value = |index: usize| kernel.attribute(Place::Parameter(index as u32), "byval");
    let load = |(index, (argument, parameter)): (usize, (&Argument, Value))| {
        let (slot, ty) = (b.offset_by(kernarg, argument.offset.into()), parameter.ty());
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
            (ArgumentKind::Value { .. } | ArgumentKind::Global, _) => load_invariant(&b, ty, slot),
            (ArgumentKind::Queue, _) => {
                handles::make(module, &b, load_invariant(&b, pointer, slot), ty)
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
                let bits = load_invariant(&b, Type::int(32), slot);
                handles::make(module, &b, b.cast(Opcode::IntToPtr, bits, pointer), ty)
            }
            (ArgumentKind::Image(_) | ArgumentKind::Pipe, _) if info.enqueues => {
                let field =
                    |base, offset| load_invariant(&b, pointer, b.offset_by(base, offset as u64));
                let buffer = field(kernarg, offset_of!(abi::LaunchHeader, enqueue_buffer));
                let lasting = field(buffer, offset_of!(abi::EnqueueHeader, arguments));
                handles::make(module, &b, b.offset_by(lasting, argument.offset.into()), ty)
            }
            (ArgumentKind::Image(_) | ArgumentKind::Pipe, _) => handles::make(module, &b, slot, ty),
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
        let kernarg = primitives::kernarg(module, b);
        Some(load_invariant(b, Type::int(64), b.offset_by(kernarg, offset)))
    });
}

/// Tells LLVM that a function's first parameter is the kernarg segment, which never changes.
pub fn describe_kernarg(function: Function, size: u32) {
    for attribute in [
        Attribute::flag("noalias"),
        Attribute::flag("readonly"),
        Attribute::number("align", 16),
        Attribute::number("dereferenceable", size.into()),
    ] {
        function.add_attribute(Place::Parameter(0), attribute);
    }
}

pub fn load_invariant(b: &Builder, ty: Type, address: Value) -> Value {
    b.load(ty, address).set_metadata("invariant.load", Value::node(&[]))
}
