//! Keeps LLVM 22 from looping on AVX-512's shuffles of bytes and shorts.
//!
//! To fold it into a mask, LLVM leaves such a shuffle narrow if its source is the result of
//! integer arithmetic. It then lowers one that crosses 128-bit lanes into two, of which the first
//! is the same again (llvm-project #224266). A fence, which emits nothing, hides the source.

use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};
use trefoil_passes::{Context, Pass, Result};

pub const PASS: Pass = Pass::required(
    "fence-shuffles",
    "Hides the sources of AVX-512's narrow shuffles, on which LLVM can loop",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    if super::has_avx512(cx) {
        module.definitions().for_each(hide_sources);
    }
    Ok(())
}

fn hide_sources(function: Function) {
    for shuffle in function.instructions().into_iter().filter(|&value| may_cross_lanes(value)) {
        for (index, source) in (0..).zip(shuffle.operands()) {
            let is_safe =
                source.is_constant() || source.is(Opcode::Load) || may_cross_lanes(source);
            let bits = size_in_bits(source);
            if !is_safe && bits.is_multiple_of(128) {
                let (b, floats) = (Builder::before(shuffle), Type::float(32).vector(bits / 32));
                let fenced =
                    b.intrinsic("llvm.arithmetic.fence", floats, &[b.bitcast(source, floats)]);
                shuffle.set_operand(index, b.bitcast(fenced, source.ty()));
            }
        }
    }
}

/// Slices and concatenations are not lowered as shuffles.
fn may_cross_lanes(value: Value) -> bool {
    let least_bits = match value.ty().element().int_bits() {
        Some(8) => 512,
        Some(16) => 256,
        _ => return false,
    };
    let is_slice = || {
        let lanes = (0i64..).zip(value.shuffle_mask());
        let mut shifts = lanes.filter_map(|(to, from)| Some(i64::from(from?) - to));
        shifts.next().is_none_or(|first| shifts.all(|shift| shift == first))
    };
    value.is(Opcode::Shuffle)
        && size_in_bits(value).max(size_in_bits(value.operand(0))) >= least_bits
        && !is_slice()
}

fn size_in_bits(vector: Value) -> u32 {
    vector.ty().lanes() * vector.ty().element().int_bits().unwrap_or(0)
}
