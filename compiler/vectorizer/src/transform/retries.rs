//! Runs a loop that retries a compare-and-swap as scalar code, for one lane after another.
//!
//! Of the lanes that try to swap one word in lockstep only one succeeds in each round, so a gang
//! would take time that grows with the square of its width.

use std::collections::HashMap;

use trefoil_llvm::{Block, Opcode, Type, Value};
use trefoil_passes::Optimization;
use trefoil_passes::analysis::flow::LoopId;

use super::Emitter;
use super::lanes::{Lanes, part_types};
use crate::analysis::{Shape, inputs};
use crate::work_item::MAY_WAIT;

pub const SERIALIZE_RETRIES: Optimization = Optimization {
    name: "serialize-retries",
    summary: "Runs a loop that retries a compare-and-swap for one lane after another",
};

impl Emitter<'_> {
    /// Emits a loop of one block, if it is such a one. Returns the values that it leaves.
    pub(super) fn retry_lane_by_lane(&self, header: LoopId) -> Option<Vec<(Value, Lanes)>> {
        let body = self.analysis.flow.blocks[header];
        let code = body.instructions();
        let is_outside = |value: &Value| !value.is_instruction() || value.block() != body;
        let is_result = |value: &Value| value.users().iter().any(is_outside);
        let results: Vec<_> = code.iter().copied().filter(is_result).collect();
        let is_plain =
            |it: &Value| !it.is(Opcode::Call) || it.callee().is_some_and(|it| it.widens());
        let suits = body.terminator().is(Opcode::Br)
            && matches!(body.successors()[..], [one, other] if (one == body) != (other == body))
            && self.analysis.flow.predecessors[header].len() == 2
            && code.iter().any(|it| it.is(Opcode::CmpXchg))
            && code.iter().all(is_plain)
            && results.iter().all(|&result| self.shape(result) == Shape::Varying)
            // The lane that another waits for may come later.
            && !MAY_WAIT.get(body.function());
        if !suits || !self.applies(&SERIALIZE_RETRIES) {
            return None;
        }

        let mut needed = Vec::new();
        for input in code[..code.len() - 1].iter().flat_map(|&it| inputs(it)).filter(is_outside) {
            if !input.is_constant() && !needed.contains(&input) {
                needed.push(input);
            }
        }
        let ty = Type::structure(&Vec::from_iter(results.iter().map(|it| it.ty())), false);
        let parts = self.for_each_lane(&needed, ty, |own| {
            let copies = self.copy_loop(body, needed.iter().copied().zip(own.to_vec()).collect());
            let fields = (0..).zip(&results);
            fields.fold(ty.poison(), |all, (at, it)| self.b.insert_field(all, copies[it], at))
        });
        let mut parts = parts.into_iter();
        let mut lanes = |ty| Lanes::varying(parts.by_ref().take(part_types(ty).len()).collect());
        Some(results.into_iter().map(|result| (result, lanes(result.ty()))).collect())
    }

    /// Takes one lane's values from before the loop, and adds those of its last round.
    fn copy_loop(&self, body: Block, mut copies: HashMap<Value, Value>) -> HashMap<Value, Value> {
        let b = &self.b;
        let own = |copies: &HashMap<_, _>, value| copies.get(&value).copied().unwrap_or(value);
        let incoming = |phi: Value, is_back: bool| {
            let edge = phi.incoming().into_iter().find(|&(_, from)| (from == body) == is_back);
            edge.expect("the loop has a way in and a way back").0
        };
        let (before, top, after) = (b.block(), b.new_block(), b.new_block());
        b.jump(top);
        b.move_to(top);
        for each in body.instructions().into_iter().filter(|&it| it != body.terminator()) {
            let operands = Vec::from_iter(inputs(each).into_iter().map(|it| own(&copies, it)));
            let copy = match each.opcode() {
                Some(Opcode::Phi) => {
                    b.phi(each.ty(), &[(own(&copies, incoming(each, false)), before)])
                }
                Some(Opcode::CmpXchg) if self.needs_lock(each) => {
                    self.look_then_swap(each, &operands)
                }
                Some(Opcode::CmpXchg) => self.one_atomic(each, &operands),
                _ => b.copy(each, &operands, each.ty()),
            };
            copies.insert(each, copy);
        }
        for phi in body.phis() {
            copies[&phi].add_incoming(own(&copies, incoming(phi, true)), b.block());
        }
        let condition = own(&copies, body.condition().expect("the loop has a way out"));
        let is_again = if body.successors()[0] == body { condition } else { b.not(condition) };
        b.branch(is_again, top, after);
        b.move_to(after);
        copies
    }
}
