//! Makes each entry the function of one [`WorkItem`], and lowers the primitives onto its parameters.

use std::mem::offset_of;

use trefoil_abi::launch::{LaunchHeader, MAX_ALIGNMENT};
use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode, Ordering, Type, Value};
use trefoil_passes::analysis::{local, waits};
use trefoil_passes::arguments::load_invariant;
use trefoil_passes::{Context, Pass, Result, kernel, primitives, spir};
use trefoil_vectorizer::ONE_THREAD;
use trefoil_vectorizer::work_item::Parameter::{self, *};
use trefoil_vectorizer::work_item::{GLOBAL, GROUP, LOCAL, NARROW_GLOBAL, WorkItem};

use super::properties::*;
use super::{ordering, subroutines, target, tidy, work_items};

pub const LOWER: Pass = Pass::required(
    "lower-work-items",
    "Gives each entry its ids and its memory as parameters",
    lower,
);

pub const PLACE_LOCAL_MEMORY: Pass = Pass::required(
    "place-local-memory",
    "Places local variables, and finds how the work-items of a group cooperate",
    place_local_memory,
);

pub const DERIVE_IDS: Pass = Pass::required(
    "derive-ids",
    "Derives all ids from the linear one, where a sub-group may span rows",
    derive_ids,
);

const GANG_QUERIES: [(&str, Parameter); 4] = [
    (primitives::GANG_ID, Gang),
    (primitives::GANG_COUNT, Gangs),
    (primitives::GANG_SIZE, Count),
    (primitives::LANE, Lane),
];

/// The global id of a group's first work-item. `pitch` is the ids from one group to the next.
pub fn group_start(b: &Builder, kernarg: Value, group: Value, pitch: Value, dim: usize) -> Value {
    let offset = b.offset_by(kernarg, (offset_of!(LaunchHeader, global_offset) + 8 * dim) as u64);
    b.add(load_invariant(b, Type::int(64), offset), b.mul(group, b.resize(pitch, Type::int(64))))
}

fn lower(module: &Module, cx: &Context<'_>) -> Result {
    use primitives::{SUB_GROUP_BALLOT, SUB_GROUP_BARRIER, SUB_GROUP_SHUFFLE, SUB_GROUP_SIZE};
    for entry in kernel::entries(module) {
        let item = WorkItem::declare(module, entry);
        let function = item.function;
        function.take_body(entry);
        kernel::kernarg(entry).replace_uses_with(item.parameter(Kernarg));
        entry.give_way_to(function);
        for ret in function.instructions().into_iter().filter(|last| last.is(Opcode::Ret)) {
            Builder::before(ret).ret(Some(WorkItem::finished()));
            ret.erase();
        }

        let uses_sub_groups =
            [SUB_GROUP_SIZE, SUB_GROUP_SHUFFLE, SUB_GROUP_BALLOT, SUB_GROUP_BARRIER]
                .into_iter()
                .chain(GANG_QUERIES.map(|(name, _)| name))
                .any(|name| !primitives::calls(module, function, name).is_empty());
        USES_SUB_GROUPS.set(function, uses_sub_groups);
        if cx.settings.is_plain {
            let synchronizes = |instruction| waits::synchronizes(instruction, spir::PRIVATE);
            // A debugger can follow only one work-item at a time.
            let may_wait =
                !cx.settings.is_debugged() && function.instructions().into_iter().any(synchronizes);
            let needs_lanes = uses_sub_groups || calls_subroutines(function) || may_wait;
            SCALAR_ONLY.set(function, !needs_lanes);
        }
        lower_ids(module, item);
        lower_sub_groups(module, function, target(cx).native_width());
        lower_space_queries(module, item);
        use_narrow_ids(item);
    }
    Ok(())
}

fn calls_subroutines(function: Function) -> bool {
    !subroutines::calls(function).is_empty()
}

fn lower_ids(module: &Module, item: WorkItem) {
    let ids = [
        (primitives::GROUP_ID, GROUP),
        (primitives::LOCAL_ID, LOCAL),
        (primitives::GLOBAL_ID, GLOBAL),
    ];
    let ids = ids.into_iter().flat_map(|(names, parameters)| names.into_iter().zip(parameters));
    for (name, parameter) in ids.chain(GANG_QUERIES) {
        primitives::lower(module, item.function, name, |_, _| Some(item.parameter(parameter)));
    }
}

fn lower_sub_groups(module: &Module, function: Function, size: u32) {
    let lower = |name, emit: &dyn Fn(&Builder, &[Value]) -> Option<Value>| {
        primitives::lower(module, function, name, emit)
    };
    lower(primitives::SUB_GROUP_SIZE, &|_, _| Some(Value::i32(size as i32)));
    // Lanes run in lockstep, so only the compiler could reorder them.
    lower(primitives::SUB_GROUP_BARRIER, &|b, _| {
        b.fence(Ordering::LLVMAtomicOrderingAcquireRelease, ONE_THREAD);
        None
    });
    if size == 1 {
        lower(primitives::SUB_GROUP_SHUFFLE, &|_, arguments| Some(arguments[0]));
        lower(primitives::SUB_GROUP_BALLOT, &|b, arguments| {
            Some(b.resize(arguments[0], Type::int(64)))
        });
    }
}

fn lower_space_queries(module: &Module, item: WorkItem) {
    for (name, start, end) in
        [(primitives::IS_LOCAL, Local, Private), (primitives::IS_PRIVATE, Private, State)]
    {
        primitives::lower(module, item.function, name, |b, arguments| {
            let address = |pointer| b.cast(Opcode::PtrToInt, pointer, Type::int(64));
            let (start, end) = (address(item.parameter(start)), address(item.parameter(end)));
            Some(b.icmp(IntPredicate::Ult, b.sub(address(arguments[0]), start), b.sub(end, start)))
        });
    }
}

/// LLVM would turn `(long)(int)id` into shifts, in which the vectorizer cannot see that nothing wraps.
pub fn use_narrow_ids(item: WorkItem) {
    for (wide, narrow) in GLOBAL.into_iter().zip(NARROW_GLOBAL) {
        for user in item.parameter(wide).users() {
            if user.is(Opcode::Trunc) && user.ty() == Type::int(32) {
                user.replace_with(item.parameter(narrow));
            }
        }
    }
}

fn place_local_memory(module: &Module, cx: &Context<'_>) -> Result {
    for item in work_items(module) {
        use_narrow_ids(item);
        // Such a load can be repeated after a barrier, where another's result would have to be kept.
        for load in item.function.instructions() {
            if kernel::loaded_offset(load).is_some() {
                load.set_metadata("invariant.load", Value::node(&[]));
            }
        }
        place_local_variables(module, item);
        describe_cooperation(module, item);
        tidy(item.function, cx)?;
    }
    Ok(())
}

fn place_local_variables(module: &Module, item: WorkItem) {
    let start = item.parameter(Local);
    let (variables, size) = local::lay_out(module, item.function);
    for local::Variable { address, offset, users } in variables {
        for user in users {
            user.replace_operand(address, |b| Some(b.offset_by(start, offset)));
        }
    }
    let dynamic = size.next_multiple_of(MAX_ALIGNMENT as u64);
    primitives::lower(module, item.function, primitives::DYNAMIC_LOCAL, |b, _| {
        Some(b.offset_by(start, dynamic))
    });
    kernel::LOCAL_SIZE.set(item.function, size);
}

pub fn describe_cooperation(module: &Module, item: WorkItem) {
    let function = item.function;
    let is_used = |parameter: &Parameter| item.parameter(*parameter).is_used();
    let has_barriers = !primitives::calls(module, function, primitives::BARRIER).is_empty();
    let cooperates = has_barriers || USES_SUB_GROUPS.get(function) || is_used(&Local);
    let about_groups =
        offset_of!(LaunchHeader, group_count) as i64..offset_of!(LaunchHeader, work_dim) as i64;
    let observes_groups = cooperates
        || GROUP.iter().chain(&LOCAL).any(is_used)
        || reads_header(item.parameter(Kernarg), 0, &about_groups)
        || function.instructions().into_iter().any(ordering::orders_group);
    HAS_BARRIERS.set(function, has_barriers);
    COOPERATES.set(function, cooperates);
    OBSERVES_GROUPS.set(function, observes_groups);
    CALLS_SUBROUTINES.set(function, calls_subroutines(function));
}

/// Whether a pointer `offset` bytes into the kernarg segment may be used to read a part of the header.
fn reads_header(pointer: Value, offset: i64, part: &std::ops::Range<i64>) -> bool {
    pointer.users().into_iter().any(|user| {
        let layout = user.block().function().layout();
        match user.opcode() {
            Some(Opcode::Load) => {
                offset < part.end && part.start < offset + layout.store_size(user.ty()) as i64
            }
            Some(Opcode::Gep) => match user.gep_offsets(layout) {
                (constant, terms) if terms.is_empty() => {
                    reads_header(user, offset + constant, part)
                }
                (constant, _) => offset + constant < part.end,
            },
            _ => offset < part.end,
        }
    })
}

/// Whether a function's gangs are cut from the linear local id, which it gets as `LocalX`.
pub fn takes_linear_id(function: Function) -> bool {
    USES_SUB_GROUPS.get(function) && !IS_FULL.get(function)
}

fn derive_ids(module: &Module, cx: &Context<'_>) -> Result {
    for item in work_items(module).filter(|item| takes_linear_id(item.function)) {
        let b = Builder::at_start(item.function.entry());
        let [id, columns, rows] = [LocalX, SizeX, SizeY].map(|parameter| item.parameter(parameter));
        let old_id = b.freeze(id.ty().poison());
        id.replace_uses_with(old_id);
        let row = b.udiv(id, columns);
        let local = [b.urem(id, columns), b.urem(row, rows), b.udiv(row, rows)];
        for (dimension, local) in local.into_iter().enumerate() {
            let [group, old_global, old_narrow, old_local] =
                [GROUP, GLOBAL, NARROW_GLOBAL, LOCAL].map(|ids| item.parameter(ids[dimension]));
            let (kernarg, at) = (item.parameter(Kernarg), offset_of!(LaunchHeader, local_size));
            let size = b.offset_by(kernarg, (at + 4 * dimension) as u64);
            let size = load_invariant(&b, Type::int(32), size);
            let start = group_start(&b, kernarg, group, size, dimension);
            let global = b.add(start, b.resize(local, Type::int(64)));
            old_global.replace_uses_with(global);
            old_narrow.replace_uses_with(b.resize(global, Type::int(32)));
            if dimension == 0 { old_id } else { old_local }.replace_uses_with(local);
        }
        tidy(item.function, cx)?;
    }
    Ok(())
}
