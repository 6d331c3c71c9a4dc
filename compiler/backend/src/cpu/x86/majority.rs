//! Before AVX-512, the bitwise majority of three words takes four operations, however it is
//! written. As `y ^ ((x ^ y) & (y ^ z))` it takes three where another majority has `x` and `y`
//! too, as in a filter over a sliding window or in the rounds of a hash.

use std::collections::HashMap;

use trefoil_llvm::{Block, Builder, Module, Opcode, Value};
use trefoil_passes::{Context, Pass, Result};

pub const PASS: Pass = Pass::optional(
    "share-majorities",
    "Lets bitwise majorities share their differences, before AVX-512",
    run,
);

/// The usual ways to write a majority are no deeper.
const DEPTH: u32 = 3;

/// Truth tables, with a bit for each of the eight cases.
const INPUTS: [u8; 3] = [0b1010_1010, 0b1100_1100, 0b1111_0000];
const MAJORITY: u8 = 0b1110_1000;

fn run(module: &Module, cx: &Context<'_>) -> Result {
    if !super::has_avx512(cx) {
        module
            .definitions()
            .flat_map(|function| function.blocks())
            .for_each(|block| share_differences(block, cx));
    }
    Ok(())
}

/// Leaves the old operations for dead code elimination.
fn share_differences(block: Block, cx: &Context<'_>) {
    let majorities: Vec<_> = block
        .instructions()
        .into_iter()
        .filter_map(|value| Some((value, inputs(value)?)))
        .collect();
    let mut counts = HashMap::<_, u32>::new();
    for &(_, [x, y, z]) in &majorities {
        for pair in [(x, y), (y, x), (y, z), (z, y), (z, x), (x, z)] {
            *counts.entry(pair).or_default() += 1;
        }
    }

    let mut differences = HashMap::new();
    for (majority, [x, y, z]) in majorities {
        let shared = |&[x, y, z]: &[Value; 3]| counts[&(x, y)] + counts[&(y, z)] - 2;
        let best = [[x, y, z], [y, z, x], [z, x, y]].into_iter().max_by_key(shared);
        let Some([x, y, z]) = best.filter(|order| shared(order) > 0) else { continue };
        let b = Builder::before(majority);
        let [left, right] = [x, z].map(|other| {
            let known = differences.get(&(y, other)).copied();
            *differences
                .entry((other, y))
                .or_insert_with(|| known.unwrap_or_else(|| b.xor(other, y)))
        });
        majority.replace_uses_with(b.xor(y, b.and(left, right)));
        cx.remark(block.function(), "a majority takes three operations");
    }
}

/// The three words whose majority the value is.
fn inputs(value: Value) -> Option<[Value; 3]> {
    let mut inputs = Vec::new();
    (truth_table(value, DEPTH, &mut inputs)? == MAJORITY).then(|| inputs.try_into().ok())?
}

/// `None` if the value has more than three inputs.
fn truth_table(value: Value, depth: u32, inputs: &mut Vec<Value>) -> Option<u8> {
    let combine = match value.opcode().filter(|_| depth > 0) {
        Some(Opcode::And) => |left, right| left & right,
        Some(Opcode::Or) => |left, right| left | right,
        Some(Opcode::Xor) => |left, right| left ^ right,
        _ => {
            if !inputs.contains(&value) {
                inputs.push(value);
            }
            return inputs.iter().zip(INPUTS).find_map(|(&at, bits)| (at == value).then_some(bits));
        }
    };
    let mut operand = |index| truth_table(value.operand(index), depth - 1, inputs);
    Some(combine(operand(0)?, operand(1)?))
}
