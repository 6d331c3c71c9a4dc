//! Without predicates, a masked store takes as long as a dozen plain ones. Memory that only this
//! thread has can be loaded, blended and stored whole.

use trefoil_llvm::{Builder, Function, IntPredicate, Opcode, Type, Value};
use trefoil_passes::{Context, Optimization, spir};

use crate::cpu::cost_model;

pub const BLEND_STORES: Optimization = Optimization {
    name: "blend-stores",
    summary: "Blends in place of a masked store, if scalar code's loop writes private or local memory",
};

pub fn run(function: Function, cx: &Context<'_>) {
    let is_due = |call: &Value| {
        call.callee().and_then(Function::intrinsic_name).as_deref() == Some("llvm.masked.store")
            && matches!(call.operand(1).ty().address_space(), Some(spir::PRIVATE | spir::LOCAL))
    };
    let stores = Vec::from_iter(function.instructions().into_iter().filter(is_due));
    let is_slow = !cost_model(cx).processor.has_predicates();
    if is_slow && !stores.is_empty() && cx.applies(&BLEND_STORES, function) {
        stores.into_iter().for_each(blend);
    }
}

fn blend(store: Value) {
    let (b, [value, address, mask]) =
        (Builder::before(store), [0, 1, 2].map(|at| store.operand(at)));
    // Beside a lane that writes, the others lie in the arena or its margins. With none, they may
    // lie anywhere.
    let bits = b.bitcast(mask, Type::int(mask.ty().lanes()));
    let spare = b.cast(Opcode::AddrSpaceCast, b.variable(value.ty()), address.ty());
    let address = b.select(b.icmp(IntPredicate::Ne, bits, bits.ty().zero()), address, spare);
    let alignment = store.argument_alignment(1) as u32;
    let old = b.load(value.ty(), address).set_alignment(alignment);
    // The load is volatile, or LLVM would make a masked store of all this.
    old.set_volatile(true);
    b.store(b.select(mask, value, old), address).set_alignment(alignment);
    store.erase();
}
