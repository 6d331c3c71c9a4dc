//! Interleaved accesses: those in which each lane has several elements, or leaves a gap.
//!
//! Where the lanes lie close together, their *span* is moved as one vector and shuffled. Else each
//! lane's elements are moved as *segments* of 16 bytes, which are transposed.

use trefoil_abi::PAGE_SIZE;
use trefoil_abi::cpu::{MARGIN, MAX_WIDTH};
use trefoil_llvm::{IntPredicate, Opcode, Type, Value};
use trefoil_passes::Optimization;

use super::Emitter;
use super::addresses::Addresses;
use super::lanes::Mask;
use super::memory::Access;
use super::transpose::{self, SEGMENT_SIZE};

pub const INTERLEAVED_ACCESSES: Optimization = Optimization {
    name: "interleaved-accesses",
    summary: "Moves strided elements with wide accesses and shuffles, in place of gathers",
};

/// The largest stride, in elements, at which a span is moved. Beyond it, reading the gaps costs
/// more than it saves.
const MAX_INTERLEAVE: u64 = 4;

const LONGEST_SPAN: u64 = MAX_WIDTH as u64 * MAX_INTERLEAVE * size_of::<u64>() as u64;
const _: () = assert!(LONGEST_SPAN <= MARGIN && LONGEST_SPAN <= PAGE_SIZE as u64);

/// The methods that take a `stride` count it in elements.
impl Access {
    pub fn has_gaps(self, stride: i64) -> bool {
        stride.unsigned_abs() > self.count.into()
    }
}

/// The elements from the lowest lane's to the end of the highest lane's gap.
struct Span {
    access: Access,
    start: Value,
    ty: Type,
    /// For each lane, its place among those of the span, and the reverse.
    places: Vec<u32>,
    spacing: u32,
    /// The working lanes, in the span's order.
    mask: Mask,
    /// The elements that those lanes access.
    wanted: Mask,
}

impl Emitter<'_> {
    /// Whether to move the span of lanes that lie `stride` elements apart.
    pub(super) fn interleaves(&self, access: Access, stride: i64) -> bool {
        let spacing = stride.unsigned_abs();
        (access.count.into()..=MAX_INTERLEAVE).contains(&spacing)
            && (spacing == 1 || self.applies(&INTERLEAVED_ACCESSES))
    }

    /// The elements in a segment, if moving segments beats moving elements.
    pub(super) fn segment_length(&self, access: Access) -> Option<u32> {
        let length = (SEGMENT_SIZE / access.size) as u32;
        let suits = access.count * 2 > length && access.count > 1 && length <= self.width;
        (suits && self.applies(&INTERLEAVED_ACCESSES)).then_some(length)
    }

    fn span(&self, access: Access, base: Value, stride: i64) -> Span {
        let (b, width, spacing) = (&self.b, self.width, stride.unsigned_abs() as u32);
        let places: Vec<_> =
            (0..width).map(|lane| if stride < 0 { width - 1 - lane } else { lane }).collect();
        let lanes = b.permute(self.mask.lanes, places.iter().copied());
        let owner = |at: u32| Some(if at % spacing < access.count { at / spacing } else { width });
        Span {
            access,
            start: b.offset(base, Value::i64(i64::from(places[0]) * stride * access.size as i64)),
            ty: access.element.vector(width * spacing),
            places,
            spacing,
            mask: Mask::some(lanes),
            wanted: Mask::some(b.shuffle(
                lanes,
                lanes.ty().zero(),
                (0..width * spacing).map(owner),
            )),
        }
    }

    pub(super) fn can_mask(&self, access: Access) -> bool {
        self.processor.can_mask(access.size)
    }

    /// Whether a blend can stand in for a masked access. It can in the arena, which is this
    /// thread's alone and has margins.
    fn may_touch_idle_lanes(&self, access: Access) -> bool {
        !self.processor.has_predicates() && access.is_in_arena()
    }

    pub(super) fn load_interleaved(&self, access: Access, base: Value, stride: i64) -> Vec<Value> {
        let (b, span) = (&self.b, self.span(access, base, stride));
        let whole = if self.may_touch_idle_lanes(access) {
            b.load(span.ty, span.start).set_alignment(access.alignment())
        } else if span.wanted.is_full() {
            access.finish(b.load(span.ty, span.start))
        } else if self.can_mask(access) {
            let arguments = [span.start, span.wanted.lanes, span.ty.poison()];
            self.masked("llvm.masked.load", access, span.ty, &arguments, 0)
        } else {
            self.read_within_pages(&span)
        };
        let part = |part| b.permute(whole, span.places.iter().map(|at| at * span.spacing + part));
        (0..access.count).map(part).collect()
    }

    /// Reads a span without a mask where that is safe. Unwanted bytes can be read if they share a
    /// page with wanted ones, as nearly all do.
    fn read_within_pages(&self, span: &Span) -> Value {
        let (b, access, long) = (&self.b, span.access, Type::int(64));
        let offset = |lane| b.mul(lane, Value::i64(span.spacing as i64 * access.size as i64));
        let first = offset(span.mask.first(b, long));
        let end = b.add(
            offset(span.mask.last(b, long)),
            Value::i64(access.count as i64 * access.size as i64),
        );
        let start = b.cast(Opcode::PtrToInt, span.start, long);
        let differing = |left, right| b.xor(b.add(start, left), b.add(start, right));
        let last_byte = Value::i64(self.layout.store_size(span.ty) as i64 - 1);
        let bits =
            b.or(differing(Value::i64(0), first), differing(b.add(end, Value::i64(-1)), last_byte));
        let is_safe = b.icmp(IntPredicate::Ult, bits, Value::i64(PAGE_SIZE as i64));

        let through_copy = || {
            let copy = self.scratch(span.ty, 0);
            b.count(first, end, Value::i64(access.size as i64), |at| {
                let element = access.finish(b.load(access.element, b.offset(span.start, at)));
                b.store(element, b.offset(copy, at));
            });
            vec![b.cast(Opcode::AddrSpaceCast, copy, span.start.ty())]
        };
        let source = self.either(is_safe, || vec![span.start], through_copy)[0];
        b.load(span.ty, source).set_alignment(access.alignment())
    }

    /// Stores a long vector in pieces, by rising address. LLVM would store the last piece first,
    /// which misleads the prefetchers.
    pub(super) fn write_rising(&self, access: Access, start: Value, whole: Value) {
        let (b, lanes) = (&self.b, whole.ty().lanes());
        let length = self.processor.vector_bytes() / access.size as u32;
        for first in (0..lanes).step_by(length as usize) {
            let segment = transpose::slice(b, whole, first, length.min(lanes - first));
            access.finish(b.store(segment, b.offset_by(start, u64::from(first) * access.size)));
        }
    }

    /// Stores the lanes' elements as one span. Without predicates the span must have no gaps.
    pub(super) fn store_interleaved(
        &self,
        access: Access,
        base: Value,
        stride: i64,
        parts: &[Value],
    ) {
        let (b, span) = (&self.b, self.span(access, base, stride));
        let mut padded = parts.to_vec();
        padded.resize(span.spacing.next_power_of_two() as usize, parts[0].ty().poison());
        let source =
            |at: u32| at % span.spacing * self.width + span.places[(at / span.spacing) as usize];
        let whole = b.permute(transpose::concatenate(b, &padded), (0..span.ty.lanes()).map(source));

        if self.may_touch_idle_lanes(access) && !span.wanted.is_full() {
            let old = b.load(span.ty, span.start).set_alignment(access.alignment());
            // The load is volatile, or LLVM would make a masked store of all this.
            old.set_volatile(true);
            let blend = b.select(span.wanted.lanes, whole, old);
            b.store(blend, span.start).set_alignment(access.alignment());
            return;
        }
        let plain = || {
            self.write_rising(access, span.start, whole);
            Vec::new()
        };
        let masked = || {
            if !self.can_mask(access) {
                return self.replicate(access.original);
            }
            let arguments = [whole, span.start, span.wanted.lanes];
            self.masked("llvm.masked.store", access, Type::void(), &arguments, 1);
            Vec::new()
        };
        // Without predicates, masked stores are several times slower than plain ones.
        let is_worth_asking =
            !self.processor.has_predicates() && !self.is_huge && self.mask.maybe_full;
        let is_whole =
            if is_worth_asking { self.mask.all(b) } else { Value::bool(span.wanted.is_full()) };
        self.either(is_whole, plain, masked);
    }

    pub(super) fn load_segments(
        &self,
        access: Access,
        addresses: Addresses,
        length: u32,
    ) -> Vec<Value> {
        let (b, address) = (&self.b, self.lane_addresses(addresses));
        let load_segment = |first: u32| {
            let count = length.min(access.count - first);
            let load = |lane: u32| {
                let address = b.offset_by(address(lane), u64::from(first) * access.size);
                transpose::slice(
                    b,
                    access.finish(b.load(access.element.vector(count), address)),
                    0,
                    length,
                )
            };
            let row = |row: u32| {
                transpose::concatenate(
                    b,
                    &(row..self.width).step_by(length as usize).map(load).collect::<Vec<_>>(),
                )
            };
            transpose::squares(b, (0..length).map(row).collect()).into_iter().take(count as usize)
        };
        (0..access.count).step_by(length as usize).flat_map(load_segment).collect()
    }

    pub(super) fn store_segments(
        &self,
        access: Access,
        addresses: Addresses,
        length: u32,
        parts: &[Value],
    ) {
        let (b, address) = (&self.b, self.lane_addresses(addresses));
        for (offset, parts) in
            (0..).step_by(SEGMENT_SIZE as usize).zip(parts.chunks(length as usize))
        {
            let mut columns = parts.to_vec();
            columns.resize(length as usize, parts[0].ty().poison());
            let rows = transpose::squares(b, columns);
            for lane in 0..self.width {
                let segment = transpose::slice(
                    b,
                    rows[(lane % length) as usize],
                    lane / length * length,
                    parts.len() as u32,
                );
                access.finish(b.store(segment, b.offset_by(address(lane), offset)));
            }
        }
    }
}
