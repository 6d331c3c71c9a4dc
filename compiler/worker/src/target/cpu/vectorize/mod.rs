//! Whole-function vectorization: turns the function of one work-item into that of a
//! chunk of them, one to a SIMD lane.
//!
//! The result has the same parameters, which now describe the chunk's first lane.
//! Barriers stay as calls, each made once for the chunk.

mod analysis;
mod arithmetic;
pub mod atomics;
pub mod axis;
mod bounds;
mod calls;
mod control;
mod elementwise;
mod guess;
mod lanes;
mod memory;
pub mod rows;
mod runs;
mod scattered;
mod shape;
mod streams;
pub mod transpose;
mod width;

use std::cell::RefCell;
use std::collections::HashMap;

use trefoil_compiler::CpuIsa;
use trefoil_llvm::{Builder, Function, IntPredicate, Layout, Type, Value};

use self::analysis::Analysis;
use self::control::Inbox;
use self::lanes::{Lanes, Mask};
use self::streams::Streams;
use super::item::{Item, Parameter};
use super::machine_code::HUGE_FUNCTION;
use crate::passes::flow::Node;

pub use self::calls::Callees;
pub use self::width::{Plan, Plans, plan};

struct Vectorizer<'a> {
    analysis: &'a Analysis,
    callees: &'a Callees<'a>,
    layout: Layout,
    isa: CpuIsa,
    width: u32,
    b: Builder,
    /// What each value of the original has become. A region that is emitted twice overwrites its entries.
    values: HashMap<Value, Lanes>,
    /// The same for some loads of vectors, as one lane's elements after another's.
    loads_in_order: RefCell<HashMap<Value, Value>>,
    /// The lanes that run the code being emitted.
    mask: Mask,
    /// By block.
    inboxes: Vec<Inbox>,
    /// Variables for the parts of what a subroutine returns.
    result: Vec<Value>,
    /// How many more instructions may be emitted a second time, for a full mask.
    copy_budget: usize,
    /// Then a branch at each access would cost more to compile than it saves.
    is_huge: bool,
    /// A subroutine has none.
    streams: Option<Streams>,
    /// Where idle lanes read and write when an access cannot be masked.
    dummy: Value,
    /// By type and number.
    scratch: RefCell<HashMap<(Type, usize), Value>>,
}

/// Makes a new function, and leaves `item` as it is.
pub fn vectorize(item: Item, plan: Plan, callees: &Callees<'_>) -> Item {
    let analysis = Analysis::of_item(item, plan.width);
    let chunk = Item::declare(callees.module);
    chunk.function.copy_attributes(item.function);
    let mut vectorizer = Vectorizer::new(&analysis, callees, chunk.function);
    vectorizer.copy_budget = plan.copy_budget;
    vectorizer.streams = Some(Streams {
        stores: streams::find(item, &analysis),
        are_asked_for: chunk.parameter(Parameter::Streams),
    });

    for (old, new) in item.function.parameters().into_iter().zip(chunk.function.parameters()) {
        let base = if old == item.parameter(Parameter::Lane) { Value::i32(0) } else { new };
        let base = vectorizer.as_base(base, analysis.shape(old));
        vectorizer.values.insert(old, Lanes::scalar(base));
    }
    if !plan.full {
        let (lanes, count) = (
            vectorizer.steps(Type::int(32), 1),
            vectorizer.splat(chunk.parameter(Parameter::Count)),
        );
        vectorizer.mask = Mask::some(vectorizer.b.icmp(IntPredicate::Slt, lanes, count));
    }
    vectorizer.emit_body();
    vectorizer.b.ret(Some(Item::finished()));
    chunk
}

impl<'a> Vectorizer<'a> {
    fn new(analysis: &'a Analysis, callees: &'a Callees<'a>, into: Function) -> Self {
        let b = Builder::at_end(into.append_block());
        Self {
            analysis,
            callees,
            layout: into.layout(),
            isa: callees.isa,
            width: analysis.width,
            dummy: b.variable(Type::bytes(128)).set_alignment(128),
            scratch: RefCell::default(),
            b,
            values: HashMap::new(),
            loads_in_order: RefCell::default(),
            mask: Mask::full(analysis.width),
            inboxes: Vec::new(),
            result: Vec::new(),
            copy_budget: 0,
            streams: None,
            is_huge: analysis.flow.blocks[0].function().instructions().len() > HUGE_FUNCTION,
        }
    }

    /// A variable for the code of one instruction. The next has the same, which keeps the stack small.
    fn scratch(&self, ty: Type, number: usize) -> Value {
        let new = || self.b.variable(ty).set_alignment(self.isa.vector_bytes());
        *self.scratch.borrow_mut().entry((ty, number)).or_insert_with(new)
    }

    fn emit_body(&mut self) {
        self.make_inboxes();
        self.emit_subtree(Node::Block(0));
    }
}
