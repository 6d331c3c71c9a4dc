//! Functions that stay functions.
//!
//! Inlining everything gives the best code, but a hash function that is called from forty
//! places takes minutes to compile that way. In a large program such functions are
//! vectorized on their own, and called with a mask.

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, Module, Type, Value};

use trefoil_passes::subroutines::{bound_to_kernel, candidates, inlined_sizes, primitive};
use trefoil_passes::{Context, Pass, Result, inline, spir};
use trefoil_vectorizer::Processor;
use trefoil_vectorizer::cost::budget;

use super::private::Frame;
use super::properties::IS_SUBROUTINE;
use super::{cost_model, formats};

pub const PASS: Pass = Pass::optional(
    "keep-subroutines",
    "Keeps large, much-called functions of a large program out of line",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let (functions, wanted) = (inline::callees_first(module)?, formats::converters(module));
    for function in choose(&functions, wanted, cost_model(cx).processor) {
        inline::keep(function);
        IS_SUBROUTINE.set(function, true);
        cx.remark(function, "it stays a function, which gangs call with a mask");
    }
    Ok(())
}

/// Takes those that are `wanted` in a program of any size. `functions` has callees before their callers.
fn choose(
    functions: &[Function],
    wanted: Vec<Function>,
    processor: &dyn Processor,
) -> Vec<Function> {
    let needs_kernel = |call| primitive(call).is_some_and(|it| processor.vector_form(it).is_none());
    let mut chosen = wanted;
    if !chosen.is_empty() {
        let bound = bound_to_kernel(functions, needs_kernel);
        chosen.retain(|function| !bound.contains(function));
    }
    let sizes = inlined_sizes(functions, |function, _| chosen.contains(&function));
    if sizes.values().all(|&size| size <= budget::KERNEL) {
        return chosen;
    }
    let candidates = candidates(functions, needs_kernel);
    inlined_sizes(functions, |function, size| {
        let is_large = size >= budget::UNIT_OF_WORK && candidates.contains(&function);
        chosen.extend((is_large && !chosen.contains(&function)).then_some(function));
        chosen.contains(&function)
    });
    chosen
}

/// A function's calls of subroutines, each with its callee.
pub fn calls(function: Function) -> Vec<(Value, Function)> {
    let calls = function.instructions().into_iter().filter_map(|call| Some((call, call.callee()?)));
    calls.filter(|&(_, callee)| IS_SUBROUTINE.get(callee)).collect()
}

/// The subroutines of a module, each with its [`Frame`] as two more parameters in front.
#[derive(Default)]
pub struct Subroutines {
    with_frame: HashMap<Function, Function>,
}

impl Subroutines {
    /// Moves the body of `function` to one that takes a frame.
    pub fn add(&mut self, module: &Module, function: Function) -> Frame {
        let old = function.parameters();
        let types: Vec<_> = [Type::pointer(spir::PRIVATE), Type::int(32)]
            .into_iter()
            .chain(old.iter().map(|old| old.ty()))
            .collect();
        let successor = module.add_function("subroutine", function.ty().result().function(&types));
        successor.make_internal();
        successor.take_body(function);
        let new = successor.parameters();
        old.iter().zip(&new[2..]).for_each(|(old, &new)| old.replace_uses_with(new));
        self.with_frame.insert(function, successor);
        Frame { function: successor, private: new[0], lane: new[1] }
    }

    fn calls(&self, function: Function) -> impl Iterator<Item = (Value, Function)> {
        function
            .instructions()
            .into_iter()
            .filter_map(|call| Some((call, *self.with_frame.get(&call.callee()?)?)))
    }

    /// Makes a function's calls hand its frame on.
    pub fn pass_frame(&self, frame: Frame) {
        for (call, callee) in self.calls(frame.function) {
            let arguments = [vec![frame.private, frame.lane], call.arguments()].concat();
            call.replace_with(Builder::before(call).call(callee, &arguments));
        }
    }
}
