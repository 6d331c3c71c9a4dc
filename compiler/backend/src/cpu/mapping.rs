//! Chooses how a launch's work-items are mapped to lanes, where its groups or its grid are too
//! small to fill them in the usual way.

use std::mem::offset_of;

use trefoil_abi::launch::LaunchHeader;
use trefoil_abi::{Extent, Shape};
use trefoil_llvm::{Builder, Function, Module, Type, Value};
use trefoil_passes::arguments::load_invariant;
use trefoil_passes::{Context, Optimization, Pass, Result, kernel, primitives};
use trefoil_vectorizer::cost::dimension;
use trefoil_vectorizer::work_item::{GLOBAL, GROUP, LOCAL, Parameter, WorkItem};

use super::formats::AWAITS_FORMATS;
use super::properties::*;
use super::work_items::{describe_cooperation, use_narrow_ids};
use super::{cost_model, native_width, optimize, ordering, target, tidy, vectors, work_items};

pub const PASS: Pass = Pass::required(
    "choose-mapping",
    "Chooses what runs in the lanes, if the launch has small groups or few work-items",
    run,
)
.with(&[MERGE_GROUPS, SCALAR_CODE]);

const MERGE_GROUPS: Optimization = Optimization {
    name: "merge-groups",
    summary: "Runs lanes across groups that are too small to fill a gang",
};

pub const SCALAR_CODE: Optimization = Optimization {
    name: "scalar-code",
    summary: "Leaves a kernel scalar, if the launch has too few work-items to fill a gang",
};

/// The dimensions along which the launch has enough work-items for lanes. Without a launch, all.
pub fn long_dimensions(item: WorkItem, cx: &Context<'_>) -> [bool; 3] {
    let Some(shape) = cx.settings.specialization.shape else { return [true; 3] };
    let rows = shape.rows(OBSERVES_GROUPS.get(item.function));
    let mut long = dimension::long_ones(rows, native_width(item.function, cx));
    // Subroutines are not interchanged.
    long[1..].iter_mut().for_each(|long| *long &= !CALLS_SUBROUTINES.get(item.function));
    long
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let Some(shape) = cx.settings.specialization.shape else {
        for function in kernel::entries(module).into_iter().filter(|&it| AWAITS_FORMATS.get(it)) {
            if !USES_SUB_GROUPS.get(function) && !ordering::may_wait(function) {
                leave_scalar(module, function);
                cx.remark(function, "its code for all formats stays scalar");
            }
        }
        return Ok(());
    };
    for mut item in work_items(module) {
        let (width, function) = (native_width(item.function, cx), item.function);
        let is_alone = shape.has_groups_of_one();
        let may_wait = ordering::may_wait(function);
        // A work-item may wait for any of its own sub-group.
        let needs_lanes = USES_SUB_GROUPS.get(function) || may_wait && !is_alone;
        if width == 1 || target(cx).width.is_some() || needs_lanes {
            continue;
        }
        READS_GROUPS.set(function, OBSERVES_GROUPS.get(function) || may_wait);
        if is_alone {
            primitives::lower(module, function, primitives::BARRIER, |_, _| None);
            describe_cooperation(module, item);
        }
        let has_lanes = |item| long_dimensions(item, cx).contains(&true);
        let suits_lanes =
            |item| cost_model(cx).suits_lanes(item, width, long_dimensions(item, cx), cx);
        let may_merge = OBSERVES_GROUPS.get(function)
            && !COOPERATES.get(function)
            && !may_wait
            && (is_alone || !function.instructions().into_iter().any(ordering::orders_group));
        let is_small = shape.group.iter().all(|extent| extent.most() <= width / 4);
        if may_merge && is_small && shape.share >= width && cx.allows(&MERGE_GROUPS) {
            let merged = WorkItem { function: function.duplicate() };
            merge_groups(merged, &shape, cx)?;
            if suits_lanes(merged) && cx.applies(&MERGE_GROUPS, function) {
                function.give_way_to(merged.function);
                item = merged;
            } else {
                merged.function.erase();
            }
        }
        let is_scant = !OBSERVES_GROUPS.get(item.function)
            && (shape.share <= width / 4 || shape.share < width && !suits_lanes(item));
        // All callers of a subroutine have one width.
        let is_free = !CALLS_SUBROUTINES.get(item.function) || kernel::entries(module).len() == 1;
        let permutes = || cost_model(cx).mostly_permutes(item, width, cx);
        let fills_registers = || {
            vectors::analyse(item.function, cx)
                .is_some_and(|it| cost_model(cx).fills_registers(&it))
        };
        if (is_scant || may_wait || !has_lanes(item) || permutes() || fills_registers())
            && is_free
            && cx.applies(&SCALAR_CODE, item.function)
        {
            IS_SCALAR.set(item.function, true);
            leave_scalar(module, item.function);
        }
    }
    Ok(())
}

fn leave_scalar(module: &Module, entry: Function) {
    let is_called = |&each: &_| CALLS_SUBROUTINES.get(entry) && IS_SUBROUTINE.get(each);
    let subroutines = optimize::work_item_code(module).into_iter().filter(is_called);
    subroutines.chain([entry]).for_each(|each| SCALAR_ONLY.set(each, true));
}

/// Derives the group and local ids from the global ones, so that the driver may re-tile the grid.
fn merge_groups(item: WorkItem, shape: &Shape, cx: &Context<'_>) -> Result {
    let (function, long) = (item.function, Type::int(64));
    let b = Builder::at_start(function.entry());
    let field = |offset: usize, ty| {
        load_invariant(&b, ty, b.offset_by(item.parameter(Parameter::Kernarg), offset as u64))
    };
    let size_at = |dim: usize| offset_of!(LaunchHeader, local_size) + 4 * dim;
    for dim in 0..3 {
        let start = field(offset_of!(LaunchHeader, global_offset) + 8 * dim, long);
        let id = b.sub(item.parameter(GLOBAL[dim]), start);
        let size = b.resize(field(size_at(dim), Type::int(32)), long);
        item.parameter(GROUP[dim]).replace_uses_with(b.udiv(id, size));
        item.parameter(LOCAL[dim]).replace_uses_with(b.resize(b.urem(id, size), Type::int(32)));
    }
    for load in function.instructions().into_iter().filter(|load| load.ty() == Type::int(32)) {
        let dim = (0..3).find(|&dim| kernel::loaded_offset(load) == Some(size_at(dim) as u32));
        if let Some(Extent::Exactly(size)) = dim.map(|dim| shape.group[dim]) {
            load.replace_with(Value::i32(size as i32));
        }
    }
    OBSERVES_GROUPS.set(function, false);
    cx.optimizer.run_on(function, "instcombine<no-verify-fixpoint>,simplifycfg")?;
    use_narrow_ids(item);
    tidy(function, cx)
}
