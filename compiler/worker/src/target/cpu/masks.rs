//! Before AVX-512, a mask is a register of 32-bit lanes.
//!
//! LLVM's code generator packs a vector of bools into bytes or words when it is longer than
//! that, or leaves its block, and unpacks it again at each use. So masks are cut into pieces
//! of one register here, and go from block to block as integers.

use std::collections::HashMap;

use trefoil_llvm::{Block, Builder, Function, IntPredicate, Opcode, Type, Value};

use super::vectorize::transpose::{concatenate, slice};

fn is_mask(value: &Value) -> bool {
    value.ty().element() == Type::bool() && value.ty().lanes() > 1
}

pub fn legalize(function: Function, register_lanes: u32) {
    Splitter { lanes: register_lanes, pieces: HashMap::new() }.run(function);
    widen_between_blocks(function);
}

struct Splitter {
    lanes: u32,
    pieces: HashMap<Value, Vec<Value>>,
}

impl Splitter {
    fn is_long(&self, value: &Value) -> bool {
        let lanes = value.ty().lanes();
        is_mask(value) && lanes > self.lanes && lanes.is_power_of_two()
    }

    fn cut(&self, b: &Builder, vector: Value) -> Vec<Value> {
        let slices = || {
            (0..vector.ty().lanes())
                .step_by(self.lanes as usize)
                .map(|start| slice(b, vector, start, self.lanes))
                .collect()
        };
        self.pieces.get(&vector).cloned().unwrap_or_else(slices)
    }

    fn run(&mut self, function: Function) {
        use Opcode::*;
        let instructions: Vec<_> =
            function.reverse_post_order().into_iter().flat_map(Block::instructions).collect();
        let (mut phis, mut replaced) = (Vec::new(), Vec::new());
        for instruction in instructions {
            let operands = instruction.operands();
            let Some(mask) =
                [instruction].iter().chain(&operands).copied().find(|value| self.is_long(value))
            else {
                continue;
            };
            let (b, count) =
                (Builder::before(instruction), (mask.ty().lanes() / self.lanes) as usize);
            let piece_type = || instruction.ty().element().vector(self.lanes);
            let pieces = match instruction.opcode() {
                Some(Phi) => {
                    phis.push(instruction);
                    (0..count).map(|_| b.phi(piece_type(), &[])).collect()
                }
                Some(
                    ICmp | FCmp | And | Or | Xor | Select | Freeze | SExt | ZExt | Trunc | UiToFp
                    | SiToFp,
                ) => {
                    let cut = |&operand: &Value| {
                        if operand.ty().is_scalar() {
                            vec![operand; count]
                        } else {
                            self.cut(&b, operand)
                        }
                    };
                    let operands: Vec<_> = operands.iter().map(cut).collect();
                    let piece = |index| {
                        b.copy(
                            instruction,
                            &operands.iter().map(|pieces| pieces[index]).collect::<Vec<_>>(),
                            piece_type(),
                        )
                    };
                    (0..count).map(piece).collect()
                }
                Some(BitCast) if instruction.ty().int_bits().is_some() => {
                    self.to_bits(instruction, &self.cut(&b, mask));
                    continue;
                }
                _ if mask == instruction => self.cut(&Builder::after(mask), mask),
                _ => continue,
            };
            if pieces.iter().all(|piece| piece.operands().first() != Some(&instruction)) {
                replaced.push(instruction);
            }
            self.pieces.insert(instruction, pieces);
        }

        for phi in phis {
            let mut by_block = HashMap::new();
            for (value, from) in phi.incoming() {
                let values = by_block
                    .entry(from)
                    .or_insert_with(|| self.cut(&Builder::before(from.terminator()), value));
                self.pieces[&phi]
                    .iter()
                    .zip(values)
                    .for_each(|(piece, value)| piece.add_incoming(*value, from));
            }
        }
        // What still wants a whole mask puts it together in its own block.
        for &whole in replaced.iter().rev() {
            if is_mask(&whole) {
                let users = whole.users().into_iter().filter(|user| !user.is(Phi));
                users.for_each(|user| {
                    user.replace_operand(whole, |b| Some(concatenate(b, &self.pieces[&whole])))
                });
                whole.replace_with(whole.ty().poison());
            } else {
                whole.replace_with(concatenate(&Builder::before(whole), &self.pieces[&whole]));
            }
        }
    }

    /// "Any" and "all" combine the pieces first, and then need only one register's bits.
    fn to_bits(&self, cast: Value, pieces: &[Value]) {
        let bits = |b: &Builder, piece| b.bitcast(piece, Type::int(self.lanes));
        for test in cast.users() {
            let (Some(IntPredicate::Eq | IntPredicate::Ne), b) =
                (test.int_predicate(), Builder::before(test))
            else {
                continue;
            };
            if let Some(constant @ (0 | -1)) = test.operand(1).as_int() {
                let opcode = if constant == 0 { Opcode::Or } else { Opcode::And };
                let combined =
                    pieces[1..].iter().fold(pieces[0], |all, &piece| b.binary(opcode, all, piece));
                test.set_operand(0, bits(&b, combined));
                test.set_operand(1, Type::int(self.lanes).constant(constant));
            }
        }
        let (b, ty) = (Builder::before(cast), cast.ty());
        let placed = |(index, &piece): (u32, &Value)| {
            b.shl(b.resize(bits(&b, piece), ty), ty.constant((index * self.lanes).into()))
        };
        cast.replace_with(
            (0..).zip(pieces).map(placed).fold(ty.zero(), |low, high| b.or(low, high)),
        );
    }
}

fn widen_between_blocks(function: Function) {
    let wide_type = |mask: Value| mask.ty().with_element(Type::int(32));
    let masks: Vec<_> = function.instructions().into_iter().filter(is_mask).collect();
    let (phis, others): (Vec<_>, Vec<_>) = masks.iter().partition(|mask| mask.is(Opcode::Phi));
    let users: Vec<_> = masks.iter().map(|mask| mask.users()).collect();

    let mut wide: HashMap<_, _> =
        phis.iter().map(|&phi| (phi, Builder::before(phi).phi(wide_type(phi), &[]))).collect();
    wide.extend(
        others
            .iter()
            .map(|&mask| (mask, Builder::after(mask).cast(Opcode::SExt, mask, wide_type(mask)))),
    );
    for phi in &phis {
        for (mask, from) in phi.incoming() {
            let constant =
                || Builder::before(from.terminator()).cast(Opcode::SExt, mask, wide_type(mask));
            wide[phi].add_incoming(wide.get(&mask).copied().unwrap_or_else(constant), from);
        }
    }

    for (mask, users) in masks.iter().zip(users) {
        let is_far = |user: &Value| {
            !user.is(Opcode::Phi) && (mask.is(Opcode::Phi) || user.block() != mask.block())
        };
        for user in users.into_iter().filter(is_far) {
            user.replace_operand(*mask, |b| {
                Some(b.icmp(IntPredicate::Slt, wide[mask], wide_type(*mask).zero()))
            });
        }
    }
    for phi in phis {
        phi.replace_with(phi.ty().poison());
    }
}
