//! Null pointers to local memory. PTX has none: shared memory may start at address 0, and
//! a conversion to or from a generic pointer only adds or takes away the start of its window.

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};

use trefoil_passes::analysis::local;
use trefoil_passes::property::Property;
use trefoil_passes::spir::LOCAL;
use trefoil_passes::{Pass, kernel};

use crate::gpu::DYNAMIC_LOCAL_NAME;

pub const PASS: Pass = Pass::required(
    "lower-null",
    "Keeps address 0 of shared memory free where a kernel tests for null",
    |module, _| {
        kernel::entries(module)
            .into_iter()
            .for_each(|entry| RESERVED_SIZE.set(entry, lower(module, entry)));
        Ok(())
    },
);

/// The bytes of dynamic shared memory that an entry needs before its `local` arguments.
pub const RESERVED_SIZE: Property<u32> = Property::new("trefoil-reserved-local-size");

/// Returns the [`RESERVED_SIZE`].
fn lower(module: &Module, entry: Function) -> u32 {
    let instructions = entry.instructions();
    let (local, generic) = (Type::pointer(LOCAL), Type::pointer(0));
    for (from, to) in [(local, generic), (generic, local)] {
        let converted =
            Builder::at_start(entry.entry()).cast(Opcode::AddrSpaceCast, from.zero(), to);
        instructions.iter().for_each(|user| user.replace_operand(converted, |_| Some(to.zero())));
    }
    let reserved = if instructions.iter().any(|&value| tests_for_null(value)) {
        vacate_zero(module, entry)
    } else {
        0
    };
    for cast in instructions.into_iter().filter(|&value| converts_local_pointer(value)) {
        let from = cast.operand(0);
        if may_be_null(from) {
            let b = Builder::before(cast);
            let is_null = b.icmp(IntPredicate::Eq, from, from.ty().zero());
            let converted = b.cast(Opcode::AddrSpaceCast, from, cast.ty());
            cast.replace_with(b.select(is_null, cast.ty().zero(), converted));
        }
    }
    reserved
}

fn is_local(ty: Type) -> bool {
    ty.address_space() == Some(LOCAL)
}

fn converts_local_pointer(value: Value) -> bool {
    value.is(Opcode::AddrSpaceCast) && (is_local(value.ty()) || is_local(value.operand(0).ty()))
}

/// A generic pointer counts, since LLVM may yet find that it is a local one.
fn tests_for_null(value: Value) -> bool {
    let is_null = |operand: &Value| match operand.ty().address_space() {
        Some(LOCAL) => may_be_null(*operand),
        space => space == Some(0) && operand.is_zero(),
    };
    value.is(Opcode::ICmp) && value.operands().iter().any(is_null)
        || value.is(Opcode::PtrToInt) && is_local(value.operand(0).ty())
        || converts_local_pointer(value) && may_be_null(value.operand(0))
}

fn may_be_null(pointer: Value) -> bool {
    let (mut seen, mut pending) = (vec![pointer], vec![pointer]);
    while let Some(pointer) = pending.pop() {
        let sources = match pointer.opcode() {
            _ if pointer.as_global().is_some() => continue,
            Some(Opcode::Gep | Opcode::AddrSpaceCast) => vec![pointer.operand(0)],
            Some(Opcode::Select) => pointer.operands().split_off(1),
            Some(Opcode::Phi) => pointer.operands(),
            _ => return true,
        };
        for source in sources {
            if !seen.contains(&source) {
                seen.push(source);
                pending.push(source);
            }
        }
    }
    false
}

/// Only in dynamic shared memory is the order ours to choose, so all variables go there, after a gap.
fn vacate_zero(module: &Module, entry: Function) -> u32 {
    let is_dynamic = |variable: &Value| variable.name() == DYNAMIC_LOCAL_NAME;
    let Some(start) = module.globals().into_iter().map(|global| global.value()).find(is_dynamic)
    else {
        return 0;
    };
    let (mut variables, size) = local::lay_out(module, entry);
    let alignments = variables.iter().map(|variable| variable.address.alignment());
    let gap = alignments.fold(start.alignment(), u32::max);
    start.set_alignment(gap);
    let end = size.next_multiple_of(MAX_ALIGNMENT as u64);
    variables.push(local::Variable {
        address: start,
        offset: end,
        users: local::users(start, entry),
    });
    let b = Builder::at_start(entry.entry());
    for variable in variables {
        let moved = b.offset_by(start, u64::from(gap) + variable.offset);
        variable
            .users
            .iter()
            .for_each(|user| user.replace_operand(variable.address, |_| Some(moved)));
    }
    gap + end as u32
}
