//! Fills the registers of scalar code from a work-item's own loops and vectors.

mod blends;
pub mod fields;
mod sums;
mod variants;

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};
use trefoil_passes::analysis::flow::Flow;
use trefoil_passes::{Context, Pass, Result, kernel, outlining};
use trefoil_vectorizer::transform::transpose::slice;

use super::properties::IS_SCALAR;
use super::{architecture, reductions, vectors, x86};

pub const PASS: Pass = Pass::optional(
    "vectorize-loops",
    "Fills the registers of scalar code from a work-item's own loops and vectors",
    run,
)
.with(&[sums::ORDERED_SUMS, blends::BLEND_STORES]);

const FOR_LOOPS: &str = "loop-simplify,lcssa,loop-vectorize,loop-load-elim,instcombine<no-verify-fixpoint>,\
    loop-unroll<O3;no-partial;no-runtime;no-peeling>,instcombine<no-verify-fixpoint>,";

/// Once a short vector loop is unrolled, what it reads may be the same in each round of the next.
const HOIST: &str = "loop-mssa(licm<allowspeculation>),";

/// One run hoists 100 loads at most, and unrolling may leave several times as many.
const HOISTS: usize = 6;

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for scalar in kernel::entries(module).into_iter().filter(|&entry| IS_SCALAR.get(entry)) {
        let has_loops = Flow::new(scalar).has_loops();
        x86::exponents::put_back(module, scalar, |_| true);
        reductions::drop_locks(scalar);
        let architecture = architecture::of(cx.settings);
        (architecture.add_attributes)(scalar);
        let optimizer = (architecture.optimizer_for_loops)(cx.settings)?;
        let scalar = variants::with_vector_forms(module, cx, || {
            let scalar = sums::vectorize(module, scalar, &optimizer, cx)?;
            rejoin_calls(scalar);
            rejoin_indices(scalar);
            let for_loops = format!("{FOR_LOOPS}{}", HOIST.repeat(HOISTS));
            let passes = format!("adce,{}slp-vectorizer", if has_loops { &for_loops } else { "" });
            outlining::run_on(module, scalar, &optimizer, &passes).map(|()| scalar)
        })?;
        blends::run(scalar, cx);
        if scalar.instructions().iter().any(|value| value.ty().lanes() > 1) {
            cx.remark(scalar, "its scalar code has vectors of its own");
        }
    }
    Ok(())
}

/// The library makes a call for each element of a vector. LLVM joins them badly if there are three.
fn rejoin_calls(function: Function) {
    for last in function.instructions() {
        if let Some((callee, vectors)) = joined_call(last) {
            let b = Builder::before(last);
            let cut = vectors.into_iter().map(|vector| slice(&b, vector, 0, last.ty().lanes()));
            last.replace_with(b.intrinsic(&callee, last.ty(), &cut.collect::<Vec<_>>()));
        }
    }
}

/// LLVM masks the indices of a `shuffle` one by one, and then no longer sees a permutation. They
/// are masked together again, behind a fence that emits nothing.
fn rejoin_indices(function: Function) {
    let mut joined = HashMap::new();
    for index in function.instructions().into_iter().filter(|index| index.is(Opcode::And)) {
        let (element, mask) = (index.operand(0), index.operand(1).as_int());
        let is_index = element.is(Opcode::ExtractElement) && only_picks(index);
        let Some(mask) = mask.filter(|_| is_index) else { continue };
        let (b, indices) = (Builder::before(index), element.operand(0));
        let size = function.layout().store_size(indices.ty());
        if size.is_multiple_of(16) {
            let masked = *joined.entry((indices, mask, index.block())).or_insert_with(|| {
                let floats = Type::float(32).vector(size as u32 / 4);
                let masked = b.bitcast(b.and(indices, indices.ty().constant(mask)), floats);
                b.bitcast(b.intrinsic("llvm.arithmetic.fence", floats, &[masked]), indices.ty())
            });
            index.replace_with(b.extract(masked, element.operand(1)));
        }
    }
}

/// Whether an integer serves only to pick elements of vectors.
fn only_picks(index: Value) -> bool {
    let picks = |it: Value| it.is(Opcode::ExtractElement) || it.is(Opcode::ZExt) && only_picks(it);
    index.users().into_iter().all(picks)
}

/// If a vector's elements are calls of one intrinsic on those of others, its name and these others.
fn joined_call(last: Value) -> Option<(String, Vec<Value>)> {
    let mut found = None;
    for (lane, call) in (0..).zip(vectors::components(last)?) {
        let name = call.callee().filter(|callee| callee.widens())?.intrinsic_name()?;
        let source = |element: Value| {
            let is_lane =
                element.is(Opcode::ExtractElement) && element.operand(1).as_int() == Some(lane);
            is_lane
                .then(|| element.operand(0))
                .filter(|source| source.ty().element() == last.ty().element())
        };
        let own = (name, call.arguments().into_iter().map(source).collect::<Option<Vec<_>>>()?);
        (*found.get_or_insert_with(|| own.clone()) == own).then_some(())?;
    }
    found
}
