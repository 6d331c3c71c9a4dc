//! Estimates the vector registers that a work-item's code would need.

use std::collections::HashSet;

use trefoil_llvm::{Block, Opcode, Value};

use crate::analysis::{Analysis, Shape, inputs};
use crate::transform::{part_types, scalar_bits};

/// The registers that a value takes, where a lane is 32 bits.
pub fn weight(analysis: &Analysis, value: Value) -> u32 {
    match analysis.shape(value) {
        // A byte stays in its word until it is needed.
        _ if value.is(Opcode::ExtractElement) && scalar_bits(value.ty()) < 32 => 0,
        Shape::Varying if value.ty().lanes() > 1 => {
            (value.ty().lanes() * scalar_bits(value.ty().element())).div_ceil(32)
        }
        Shape::Varying if value.ty().address_space().is_none() => {
            part_types(value.ty()).into_iter().map(|part| scalar_bits(part).div_ceil(32)).sum()
        }
        _ => 0,
    }
}

/// About how many 32-bit values of each lane are alive at once in a sequence of instructions.
pub fn pressure(analysis: &Analysis, instructions: &[Value]) -> u32 {
    let flow = &analysis.flow;
    let is_usual = |&(_, from): &(Value, Block)| !flow.is_rare(flow.id(from));
    let ends_detour = |phi: Value| !phi.incoming().iter().all(is_usual);
    let is_carried = |value: Value| value.is(Opcode::Phi) && !ends_detour(value);
    let weight = |value| weight(analysis, value);
    let carried = instructions.iter().filter(|&&it| is_carried(it)).flat_map(|phi| phi.operands());
    let inside: HashSet<_> = instructions.iter().copied().collect();
    let mut alive: HashSet<Value> = carried.filter(|value| inside.contains(value)).collect();
    let mut now: u32 = alive.iter().map(|&value| weight(value)).sum();
    let mut most = now;
    for &instruction in instructions.iter().rev() {
        if alive.remove(&instruction) {
            now -= weight(instruction);
        }
        if !is_carried(instruction) {
            // What a loop only reads can be an operand in memory.
            let operands =
                inputs(instruction).into_iter().filter(|operand| inside.contains(operand));
            now += operands.filter(|&operand| alive.insert(operand)).map(weight).sum::<u32>();
        }
        most = most.max(now);
    }
    most
}
