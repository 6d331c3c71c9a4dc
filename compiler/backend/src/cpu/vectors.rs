//! Decides the form of a work-item's vector types. Most are split into their components, each of
//! which gets a register of lanes. Those of a componentwise kernel stay whole.

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, Module, Opcode, Value};
use trefoil_passes::analysis::reducible::normalization;
use trefoil_passes::{Context, Pass, Result, kernel};
use trefoil_vectorizer::analysis::{Analysis, Shape, inputs};
use trefoil_vectorizer::cost::budget;
use trefoil_vectorizer::transform::FLAT_VECTORS;
use trefoil_vectorizer::work_item::WorkItem;

use super::{native_width, optimize, tidy};

pub const PASS: Pass = Pass::required(
    "split-vectors",
    "Splits arithmetic on vector types into its elements, and normalizes loops",
    run,
);

/// The analysis of a kernel that might keep its vectors as they are in memory.
pub fn analyse(function: Function, cx: &Context<'_>) -> Option<Analysis> {
    let is_short = kernel::is_entry(function) && function.size() <= budget::COMMON_COPY;
    (is_short && cx.allows(&FLAT_VECTORS) && !vector_stores(function).is_empty())
        .then(|| Analysis::of_work_item(WorkItem { function }, native_width(function, cx), cx))
}

fn is_componentwise(function: Function, cx: &Context<'_>) -> bool {
    analyse(function, cx).is_some_and(|it| it.componentwise_size().is_some())
}

fn vector_stores(function: Function) -> Vec<Value> {
    let stores_vector = |it: &Value| it.is(Opcode::Store) && it.operand(0).ty().lanes() > 1;
    function.instructions().into_iter().filter(stores_vector).collect()
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for function in optimize::work_item_code(module) {
        let run = |passes: &str| {
            cx.optimizer.run_on(function, &format!("{passes}{}", normalization(function)))
        };
        if cx.settings.is_plain {
            run("expand-reductions,scalarizer<variable-insert-extract;load-store>,adce,")?;
        } else if native_width(function, cx) == 1 || is_componentwise(function, cx) {
            run("")?;
        } else {
            // Loads and stores of vectors stay whole, so that they can be widened as one.
            run(
                "expand-reductions,scalarizer<variable-insert-extract>,early-cse,instsimplify,adce,",
            )?;
            rejoin(function, cx)?;
        }
    }
    Ok(())
}

/// Puts the components together again, if that makes the kernel componentwise. The library's
/// functions work on one at a time, so a kernel that calls them does not look it.
fn rejoin(function: Function, cx: &Context<'_>) -> Result {
    let is_dense = |analysis: Analysis| {
        vector_stores(function).into_iter().all(|store| !analysis.goes_lane_by_lane(store))
    };
    if !analyse(function, cx).is_some_and(is_dense) {
        return Ok(());
    }
    let attempt = function.duplicate();
    let analysis = analyse(attempt, cx).expect("its original has one");
    let is_joined = vector_stores(attempt).into_iter().all(|store| {
        let (b, stored) = (Builder::before(store), store.operand(0));
        let mut joiner = Joiner { b, analysis: &analysis, joined: HashMap::new() };
        analysis.shape(stored) == Shape::Uniform
            || !stored.is(Opcode::InsertElement)
            || components(stored)
                .and_then(|each| joiner.join(each, budget::STEPS))
                .inspect(|&whole| store.set_operand(0, whole))
                .is_some()
    });
    if is_joined {
        tidy(attempt, cx)?;
    }
    if is_joined && is_componentwise(attempt, cx) {
        function.give_way_to(attempt);
    } else {
        attempt.erase();
    }
    Ok(())
}

/// The scalars that a vector is built from, one by one.
pub fn components(mut vector: Value) -> Option<Vec<Value>> {
    let mut found = Vec::new();
    for index in (0..vector.ty().lanes()).rev() {
        (vector.is(Opcode::InsertElement) && vector.operand(2).as_int() == Some(index.into()))
            .then_some(())?;
        found.insert(0, vector.operand(1));
        vector = vector.operand(0);
    }
    Some(found)
}

struct Joiner<'a> {
    b: Builder,
    analysis: &'a Analysis,
    joined: HashMap<Vec<Value>, Value>,
}

impl Joiner<'_> {
    /// A vector of scalars that are uniform, or computed alike from the components of other vectors.
    fn join(&mut self, scalars: Vec<Value>, depth: usize) -> Option<Value> {
        if let Some(&known) = self.joined.get(&scalars) {
            return Some(known);
        }
        let (first, ty) = (scalars[0], scalars[0].ty().vector(scalars.len() as u32));
        let numbered = || (0..).map(Value::i32).zip(scalars.iter().copied());
        let whole = if scalars.iter().all(|&it| self.analysis.shape(it) == Shape::Uniform) {
            numbered().fold(ty.poison(), |whole, (at, it)| self.b.insert(whole, it, at))
        } else if !scalars.iter().all(|it| it.is_same_operation_as(first)) {
            return None;
        } else if first.is(Opcode::ExtractElement) {
            let source = first.operand(0);
            let is_own = |(at, it): (Value, Value)| {
                it.operand(0) == source && it.operand(1).as_int() == at.as_int()
            };
            Some(source).filter(|_| source.ty() == ty && numbered().all(is_own))?
        } else {
            self.repeat_as_vector(&scalars, depth.checked_sub(1)?)?
        };
        self.joined.insert(scalars, whole);
        Some(whole)
    }

    /// One instruction that does the work of several alike.
    fn repeat_as_vector(&mut self, scalars: &[Value], depth: usize) -> Option<Value> {
        let (first, callee) = (scalars[0], scalars[0].callee());
        let is_arithmetic = Analysis::keeps_components(first)
            && scalars.iter().all(|it| it.callee() == callee)
            && inputs(first).iter().all(|it| it.ty().is_scalar());
        is_arithmetic.then_some(())?;
        let operand = |index: u32| {
            let each = Vec::from_iter(scalars.iter().map(|it| it.operand(index)));
            match callee.is_some_and(|callee| callee.operand_stays_scalar(index)) {
                true => each.iter().all(|&it| it == each[0]).then_some(each[0]),
                false => self.join(each, depth),
            }
        };
        let operands = (0..inputs(first).len() as u32).map(operand).collect::<Option<Vec<_>>>()?;
        let ty = first.ty().vector(scalars.len() as u32);
        let whole = match callee.and_then(Function::intrinsic_name) {
            Some(name) => self.b.intrinsic(&name, ty, &operands),
            None => self.b.copy(first, &operands, ty),
        };
        // What they promise of the first component need not hold for the others.
        whole.drop_poison_flags();
        Some(whole)
    }
}
