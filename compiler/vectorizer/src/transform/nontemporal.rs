//! Non-temporal stores, for a launch that writes more than the caches hold.
//! A plain store would first read the line that it fills.

use std::collections::HashSet;

use trefoil_llvm::{IntPredicate, Opcode, Type, Value};
use trefoil_passes::analysis::buffers::argument_of;
use trefoil_passes::{Context, Optimization, spir};

use super::Emitter;
use super::addresses::Addresses;
use super::memory::Access;
use super::transpose::SEGMENT_SIZE;
use crate::analysis::Analysis;
use crate::cost::budget;
use crate::work_item::{Parameter, WorkItem};

pub const NON_TEMPORAL_STORES: Optimization = Optimization {
    name: "non-temporal-stores",
    summary: "Fills a buffer that is not read past the caches, in a launch that overflows them",
};

/// The stores with which neighbouring work-items fill a buffer that the kernel does not read.
pub fn find(item: WorkItem, analysis: &Analysis, cx: &Context<'_>) -> HashSet<Value> {
    let (instructions, flow) = (item.function.instructions(), &analysis.flow);
    // Non-temporal stores may overtake others, so nothing may order memory. A barrier has a fence
    // too.
    let orders = |value: &Value| {
        value.is(Opcode::Fence)
            || value.address().is_some_and(|at| at.ty() != Type::pointer(spir::PRIVATE))
                && (value.is_atomic() || value.is_volatile())
    };
    // A large kernel does not wait for memory.
    let is_small = instructions.len() <= budget::OCCASIONAL_COPY;
    if !is_small || instructions.iter().any(orders) || !cx.allows(&NON_TEMPORAL_STORES) {
        return HashSet::new();
    }
    let buffer = |access: Value| argument_of(access.address()?);
    let loads = instructions.iter().filter(|load| load.is(Opcode::Load));
    let read: HashSet<_> = loads.filter_map(|&load| buffer(load)).collect();
    let fills = |&store: &Value| {
        store.is(Opcode::Store)
            && size(store).is_power_of_two()
            && size(store) <= SEGMENT_SIZE
            && analysis.probable_stride(store.operand(1)) == Some(size(store) as i64)
            && flow.loops_around(flow.id(store.block())).next().is_none()
            && buffer(store).is_some_and(|buffer| !read.contains(&buffer))
    };
    instructions.iter().copied().filter(fills).collect()
}

/// The bytes that a work-item writes with a store.
pub fn size(store: Value) -> u64 {
    store.block().function().layout().store_size(store.operand(0).ty())
}

impl Emitter<'_> {
    /// Emits a store, and a non-temporal form of it where one is allowed. That form is used only
    /// for whole cache lines.
    pub(super) fn with_temporality(
        &self,
        access: Access,
        addresses: Addresses,
        write: impl Fn(Access),
    ) {
        let Addresses::Strided { base, stride } = addresses else { return write(access) };
        let (b, line_size) = (&self.b, self.processor.costs().cache_line_size);
        let fills_lines = self.mask.is_full()
            && (stride * i64::from(self.width)).cast_unsigned().is_multiple_of(line_size);
        let suits = fills_lines && self.non_temporal_stores.contains(&access.original);
        if !(suits && self.applies(&NON_TEMPORAL_STORES)) {
            return write(access);
        }
        let start = b.cast(Opcode::PtrToInt, base, Type::int(32));
        let within_line = b.and(start, Value::i32(line_size as i32 - 1));
        let is_wanted = WorkItem { function: self.function }.parameter(Parameter::NonTemporal);
        let is_short = b.icmp(IntPredicate::Eq, is_wanted, Value::i32(0));
        let is_plain = b.or(is_short, b.icmp(IntPredicate::Ne, within_line, Value::i32(0)));
        let write = |is_non_temporal| {
            write(Access { is_non_temporal, ..access });
            Vec::new()
        };
        self.either(is_plain, || write(false), || write(true));
    }
}
