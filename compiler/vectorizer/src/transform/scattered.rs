//! Gathers and scatters: accesses in which each lane has an address of its own.

use trefoil_abi::cpu::MARGIN;
use trefoil_llvm::{Opcode, Type, Value};
use trefoil_passes::Optimization;

use super::Emitter;
use super::addresses::Addresses;
use super::lanes::put_together;
use super::memory::Access;

pub const UNMASKED_COLUMNS: Optimization = Optimization {
    name: "unmasked-columns",
    summary: "Reads a column of local memory with plain loads, though some lanes are idle",
};

impl Emitter<'_> {
    /// Whether there is a gather or scatter instruction for the access.
    pub(super) fn scatters_at_once(&self, access: Access) -> bool {
        match access.original.is(Opcode::Load) {
            true => self.processor.can_gather(access.size),
            false => self.processor.can_scatter(access.size),
        }
    }

    pub(super) fn gather(&self, access: Access, addresses: Addresses) -> Value {
        let (b, ty) = (&self.b, access.element.vector(self.width));
        if let Addresses::Strided { base, stride } = addresses
            && !self.mask.is_full()
            && self.may_read_idle_lanes(access, stride)
        {
            let load = |lane| {
                let address = b.offset(base, Value::i64(stride * i64::from(lane)));
                b.load(access.element, address).set_alignment(access.alignment())
            };
            return put_together(b, ty, &mut (0..self.width).map(load));
        }
        // At equal distances, plain loads are cheaper than a gather.
        let is_regular = self.mask.is_full() && !matches!(addresses, Addresses::Scattered(_));
        if self.scatters_at_once(access) && !is_regular {
            let arguments = [self.narrow_pointers(addresses), self.mask.lanes, ty.poison()];
            return self.masked("llvm.masked.gather", access, ty, &arguments, 0);
        }
        let address = self.lane_addresses(addresses);
        let load = |lane| access.finish(b.load(access.element, address(lane)));
        put_together(b, ty, &mut (0..self.width).map(load))
    }

    /// Whether idle lanes are so near a working one that they stay within the arena's margins.
    fn may_read_idle_lanes(&self, access: Access, stride: i64) -> bool {
        access.is_in_arena()
            && stride.unsigned_abs() <= MARGIN / u64::from(self.width)
            && self.applies(&UNMASKED_COLUMNS)
    }

    pub(super) fn scatter(&self, access: Access, addresses: Addresses, vector: Value) {
        if self.scatters_at_once(access) {
            self.masked(
                "llvm.masked.scatter",
                access,
                Type::void(),
                &[vector, self.narrow_pointers(addresses), self.mask.lanes],
                1,
            );
            return;
        }
        let address = self.lane_addresses(addresses);
        for lane in 0..self.width {
            let element = self.b.extract(vector, Value::i32(lane as i32));
            access.finish(self.b.store(element, address(lane)));
        }
    }
}
