//! Whole-function vectorization: turns the function of one work-item into that of a
//! chunk of them, one to a SIMD lane.
//!
//! The result has the same parameters, which now describe the chunk's first lane.
//! Barriers stay as calls, each made once for the chunk.

mod analysis;
mod arithmetic;
mod atomics;
mod control;
mod flow;
mod guess;
mod lanes;
mod memory;
mod shape;
mod transpose;
mod width;

use std::collections::HashMap;

use trefoil_compiler::CpuIsa;
use trefoil_llvm::{Builder, IntPredicate, Layout, Module, Type, Value};

use self::analysis::Analysis;
use self::control::Inbox;
use self::flow::Node;
use self::lanes::{Lanes, Mask};
use super::item::{Item, Parameter};

pub use self::width::{Plan, native_width, plan};

/// The form that the vectorizer needs its input in.
pub const PREPARATION: &str = "fix-irreducible,loop-simplify,lcssa";

struct Vectorizer<'a> {
    analysis: &'a Analysis,
    layout: Layout,
    isa: CpuIsa,
    width: u32,
    b: Builder,
    /// What each value of the original has become. A region that is emitted twice overwrites its entries.
    values: HashMap<Value, Lanes>,
    /// The lanes that run the code being emitted.
    mask: Mask,
    /// By block.
    inboxes: Vec<Inbox>,
    /// How many more instructions may be emitted a second time, for a full mask.
    copy_budget: usize,
    /// Where idle lanes read and write when an access cannot be masked.
    dummy: Value,
}

/// Makes a new function, and leaves `item` as it is.
pub fn vectorize(module: &Module, item: Item, isa: CpuIsa, plan: Plan) -> Item {
    let analysis = Analysis::new(item, plan.width);
    let chunk = Item::declare(module);
    let b = Builder::at_end(chunk.function.append_block());
    let mut vectorizer = Vectorizer {
        analysis: &analysis,
        layout: module.layout(),
        isa,
        width: plan.width,
        dummy: b.variable(Type::bytes(128)).set_alignment(128),
        b,
        values: HashMap::new(),
        mask: Mask::full(plan.width),
        inboxes: Vec::new(),
        copy_budget: plan.copy_budget,
    };

    for (old, new) in item.function.parameters().into_iter().zip(chunk.function.parameters()) {
        let base = if old == item.parameter(Parameter::Lane) { Value::i32(0) } else { new };
        let base = vectorizer.as_base(base, analysis.shape(old));
        vectorizer.values.insert(old, Lanes::scalar(base));
    }
    if !plan.full {
        let count = vectorizer.b.splat(chunk.parameter(Parameter::Count), plan.width);
        vectorizer.mask = Mask::some(vectorizer.b.icmp(
            IntPredicate::Slt,
            vectorizer.steps(Type::int(32), 1),
            count,
        ));
    }
    vectorizer.make_inboxes();
    vectorizer.emit_subtree(Node::Block(0));
    vectorizer.b.ret(Some(Item::finished()));
    chunk
}
