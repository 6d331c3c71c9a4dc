//! Emits a gang's function from a work-item's. Barriers stay as calls, each made once for the gang.

mod addresses;
mod arithmetic;
pub mod atomics;
mod bounds;
mod calls;
mod control;
mod flat;
mod interleaved;
mod lanes;
mod memory;
pub mod nontemporal;
mod pitches;
mod retries;
mod scattered;
mod speculation;
mod tables;
pub mod transpose;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Builder, Function, IntPredicate, Layout, Module, Type, Value};
use trefoil_passes::analysis::flow::Node;
use trefoil_passes::{Context, Optimization};

pub(crate) use self::arithmetic::{is_slow_division, scalar_bits};
use self::calls::Subroutines;
use self::control::Inbox;
pub use self::flat::FLAT_VECTORS;
pub(crate) use self::lanes::part_types;
use self::lanes::{Lanes, Mask};
use crate::Processor;
use crate::analysis::{self, Analysis};
use crate::cost::budget;
use crate::work_item::{Parameter, WorkItem};

pub const OPTIMIZATIONS: [Optimization; 12] = [
    analysis::SPECULATE_STRIDES,
    speculation::STRADDLED_ROWS,
    control::UNMASKED_COPIES,
    interleaved::INTERLEAVED_ACCESSES,
    scattered::UNMASKED_COLUMNS,
    pitches::COLUMN_PITCHES,
    FLAT_VECTORS,
    tables::PERMUTE_TABLES,
    nontemporal::NON_TEMPORAL_STORES,
    atomics::COMBINE_ATOMICS,
    atomics::UNLOCKED_ATOMICS,
    retries::SERIALIZE_RETRIES,
];

/// Vectorizes the functions of one module.
pub struct Vectorizer<'a> {
    module: &'a Module,
    cx: &'a Context<'a>,
    processor: &'a dyn Processor,
    subroutines: Subroutines,
}

impl<'a> Vectorizer<'a> {
    pub fn new(module: &'a Module, cx: &'a Context<'a>, processor: &'a dyn Processor) -> Self {
        Self { module, cx, processor, subroutines: Subroutines::default() }
    }

    /// Makes a new function, and leaves `item` as it is. With `is_full` the code may take every
    /// gang to have `width` work-items.
    pub fn vectorize(&self, item: WorkItem, width: u32, is_full: bool) -> WorkItem {
        let analysis = Analysis::of_work_item(item, width, self.cx);
        let gang = WorkItem::declare(self.module, item.function);
        let mut emitter = Emitter::new(self, &analysis, gang.function);
        emitter.non_temporal_stores = nontemporal::find(item, &analysis, self.cx);
        emitter.is_flat = analysis.componentwise_size().is_some() && emitter.applies(&FLAT_VECTORS);
        for (old, new) in item.function.parameters().into_iter().zip(gang.function.parameters()) {
            let base = if old == item.parameter(Parameter::Lane) { Value::i32(0) } else { new };
            let base = emitter.as_base(base, analysis.shape(old));
            emitter.values.insert(old, Lanes::scalar(base));
        }
        if is_full {
            emitter.copy_budget = budget::COMMON_COPY.min(2 * item.function.size());
        } else {
            let lanes = emitter.steps(Type::int(32), 1);
            let count = emitter.splat(gang.parameter(Parameter::Count));
            emitter.mask = Mask::some(emitter.b.icmp(IntPredicate::Slt, lanes, count));
        }
        emitter.emit_body();
        emitter.b.ret(Some(WorkItem::finished()));
        gang
    }

    /// The vectorized subroutines that the gangs' functions call.
    pub fn into_subroutines(self) -> Vec<Function> {
        self.subroutines.made.take()
    }
}

/// The state of one function's vectorization.
struct Emitter<'a> {
    vectorizer: &'a Vectorizer<'a>,
    analysis: &'a Analysis,
    processor: &'a dyn Processor,
    function: Function,
    layout: Layout,
    width: u32,
    b: Builder,
    /// What each value of the original has become. A region that is emitted twice overwrites its entries.
    values: HashMap<Value, Lanes>,
    /// The lanes that run the code being emitted.
    mask: Mask,
    /// Each block's inbox.
    inboxes: Vec<Inbox>,
    /// Variables for the parts of what a subroutine returns.
    result: Vec<Value>,
    /// How many more instructions may be emitted a second time, for a full mask.
    copy_budget: usize,
    /// Whether the function is so large that a branch at each access would cost more to compile
    /// than it saves.
    is_huge: bool,
    /// Whether a varying vector has one part, in the order of memory.
    is_flat: bool,
    non_temporal_stores: HashSet<Value>,
    /// Where idle lanes read and write when an access cannot be masked.
    dummy: Value,
    /// The variables of [`Self::scratch`], by type and number.
    scratch: RefCell<HashMap<(Type, usize), Value>>,
}

impl<'a> Emitter<'a> {
    fn new(vectorizer: &'a Vectorizer<'a>, analysis: &'a Analysis, function: Function) -> Self {
        let b = Builder::at_end(function.append_block());
        Self {
            vectorizer,
            analysis,
            processor: vectorizer.processor,
            function,
            layout: function.layout(),
            width: analysis.width,
            dummy: b.variable(Type::bytes(128)).set_alignment(128),
            scratch: RefCell::default(),
            b,
            values: HashMap::new(),
            mask: Mask::full(analysis.width),
            inboxes: Vec::new(),
            result: Vec::new(),
            copy_budget: 0,
            is_flat: false,
            non_temporal_stores: HashSet::new(),
            is_huge: analysis.flow.blocks[0].function().size() > budget::HUGE_FUNCTION,
        }
    }

    /// Whether an optimisation is switched on. It makes the remark too, so ask it last, once the
    /// optimisation is known to suit.
    fn applies(&self, optimization: &Optimization) -> bool {
        self.vectorizer.cx.applies(optimization, self.function)
    }

    /// A variable for the code of one instruction. The next instruction reuses it, which keeps the
    /// stack small.
    fn scratch(&self, ty: Type, number: usize) -> Value {
        let new = || self.b.variable(ty).set_alignment(self.processor.vector_bytes());
        *self.scratch.borrow_mut().entry((ty, number)).or_insert_with(new)
    }

    fn emit_body(&mut self) {
        self.make_inboxes();
        self.emit_subtree(Node::Block(0));
    }
}
