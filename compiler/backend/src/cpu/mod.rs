//! The CPU back end.
//!
//! Each kernel is compiled by itself, and mostly for one shape of launch. It is first optimised as
//! the function of one work-item. For each width, a copy of that is vectorized into the function
//! of a gang, cut at its barriers, and put into loops over the gangs of a group.

mod aarch64;
mod aliasing;
mod alignment;
mod architecture;
mod barriers;
mod coarsening;
mod code;
mod codegen;
mod copies;
mod debugging;
mod formats;
mod gangs;
mod generic;
mod group;
mod guards;
mod indices;
mod loops;
mod mapping;
mod optimize;
mod ordering;
mod pragmas;
mod private;
pub mod properties;
mod reductions;
mod rows;
mod scheduling;
mod spaces;
mod strides;
mod subroutines;
mod symbol_files;
mod templates;
mod uniformity;
mod vectors;
mod work_items;
mod x86;

use trefoil_abi::{CpuTarget, Target};
use trefoil_llvm::{Function, Module};
use trefoil_passes::analysis::reducible::normalization;
use trefoil_passes::{Context, LOWERING, Pass, Result, assembly, division, inline, kernel, trap};
use trefoil_vectorizer::cost::CostModel;
use trefoil_vectorizer::work_item::WorkItem;

pub use self::code::is_deferred;
use self::properties::{CALLS_SUBROUTINES, IS_SCALAR, MAY_WAIT, SCALAR_ONLY};
use crate::{Backend, explain};

pub const BACKEND: Backend = Backend {
    optimizer: |settings| (architecture::of(settings).optimizer)(settings),
    passes: &[&LOWERING, PASSES],
    late_passes: &[KERNEL_PASSES, LATE_PASSES],
    generate: code::generate,
    specialize: code::specialize,
};

const PASSES: &[Pass] = &[
    debugging::KEEP_VARIABLES,
    ordering::LOWER_FENCES,
    alignment::PASS,
    division::PASS,
    x86::exponents::SET_ASIDE,
    inline::TIDY,
    assembly::LOWER_EMPTY,
    templates::PASS,
];

/// These run on each kernel by itself. They find no fault in a program.
const KERNEL_PASSES: &[Pass] = &[
    formats::PASS,
    subroutines::PASS,
    inline::PASS,
    ordering::EXPOSE_WAITS,
    generic::PASS,
    trap::ADD_EXITS,
    // From here on an entry is the function of one work-item.
    work_items::LOWER,
    spaces::PASS,
    optimize::PASS,
    optimize::SETTLE_MATH,
    strides::PASS,
    copies::PASS,
    loops::fields::PASS,
    work_items::PLACE_LOCAL_MEMORY,
    mapping::PASS,
    vectors::PASS,
    ordering::FORWARD_PROGRESS,
    aliasing::PASS,
    reductions::PASS,
    uniformity::PASS,
    gangs::INTERCHANGE,
    rows::UNROLL,
    rows::MERGE,
    coarsening::PASS,
    guards::PASS,
    // From here on an entry has a function for each width.
    gangs::CHOOSE_WIDTHS,
    work_items::DERIVE_IDS,
    explain::LANES,
    explain::ARRAYS,
    private::PASS,
    indices::PASS,
    gangs::VECTORIZE,
    loops::PASS,
    barriers::PASS,
    debugging::SHOW_VARIABLES,
    group::PASS,
    x86::exponents::PUT_BACK,
    x86::estimates::LOWER,
    trap::LOWER_POLLS,
    codegen::PREPARE,
];

const LATE_PASSES: &[Pass] = &[
    codegen::SIMPLIFY,
    scheduling::PASS,
    x86::masks::PASS,
    x86::shuffles::PASS,
    aarch64::NARROW_FENCES,
    aarch64::KEEP_SELECTS,
    aarch64::PAD_TABLES,
    codegen::REMOVE_DEAD_CODE,
];

/// The optimisation that plain code keeps.
pub const SAVES_TIME: &str = subroutines::PASS.name;

fn target<'a>(cx: &Context<'a>) -> &'a CpuTarget {
    let Target::Cpu(target) = &cx.settings.target else { unreachable!("this is the CPU's pass") };
    target
}

fn cost_model(cx: &Context<'_>) -> CostModel<'static> {
    CostModel { processor: (architecture::of(cx.settings).processor)(target(cx).isa) }
}

/// The lanes of a function's general code. Plain code has none where the kernel allows that.
fn native_width(function: Function, cx: &Context<'_>) -> u32 {
    if SCALAR_ONLY.get(function) { 1 } else { target(cx).native_width() }
}

fn work_items(module: &Module) -> impl Iterator<Item = WorkItem> + use<> {
    kernel::entries(module).into_iter().map(|function| WorkItem { function })
}

/// Whether a kernel's accesses may be rearranged, and its work-items run in another order.
fn is_tunable(item: WorkItem, cx: &Context<'_>) -> bool {
    (native_width(item.function, cx) > 1 || IS_SCALAR.get(item.function))
        && !CALLS_SUBROUTINES.get(item.function)
        && !MAY_WAIT.get(item.function)
}

/// Whether that holds for a kernel that is to be vectorized.
fn has_tunable_lanes(item: WorkItem, cx: &Context<'_>) -> bool {
    is_tunable(item, cx) && !IS_SCALAR.get(item.function)
}

/// Cleans up after a change, and restores the form that the analyses need.
fn tidy(function: Function, cx: &Context<'_>) -> Result {
    cx.optimizer.run_on(function, &format!("early-cse,adce,{}", normalization(function)))
}
