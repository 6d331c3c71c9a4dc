//! Turns branches into masks.
//!
//! Code is laid out along the dominator tree: a node is followed by its children,
//! each behind a test of whether any lane has reached it. An edge leaves its lanes and
//! its phi values in the target's [`Inbox`]. These are variables, which LLVM puts back
//! into SSA form; its jump threading then turns the flags back into plain branches.

use trefoil_llvm::{Block, IntPredicate, Opcode, Type, Value};

use super::Emitter;
use super::lanes::{Lanes, Mask, part_types};
use crate::analysis::Reach;
use crate::analysis::Shape;
use trefoil_passes::analysis::flow::{BlockId, Edge, LoopId, Node};
use trefoil_passes::{Optimization, primitives};

pub const UNMASKED_COPIES: Optimization = Optimization {
    name: "unmasked-copies",
    summary: "Copies code with memory accesses, for when all lanes take it",
};

/// The variables that edges into one block write.
pub struct Inbox {
    reach: Reach,
    /// A flag or a mask, as `reach` has it: who has arrived by a forward edge.
    arrived: Option<Value>,
    /// The same for a loop's back edge.
    returned: Option<Value>,
    /// At a join with a speculated stride: whether no lane has arrived yet.
    untouched: Option<Value>,
    phis: Vec<(Value, Lanes)>,
}

impl Emitter<'_> {
    pub(super) fn make_inboxes(&mut self) {
        let flow = &self.analysis.flow;
        let signal = |by_lane: bool| {
            self.b.variable(if by_lane { Type::bool().vector(self.width) } else { Type::bool() })
        };
        let inbox = |block: BlockId| {
            let (reach, node) = (self.analysis.reach(block), flow.entered_node(block));
            let phis = flow.blocks[block].phis();
            let speculates = self.analysis.is_join(block)
                && phis.iter().any(|&phi| self.shape(phi) != Shape::Varying);
            Inbox {
                reach,
                arrived: (reach != Reach::All).then(|| signal(reach == Reach::Some)),
                returned: matches!(node, Node::Loop(_))
                    .then(|| signal(self.analysis.diverges(node))),
                untouched: speculates.then(|| signal(false)),
                phis: phis.into_iter().map(|phi| (phi, self.variables_for(phi))).collect(),
            }
        };
        self.inboxes = (0..flow.blocks.len()).map(inbox).collect();
    }

    fn variables_for(&self, phi: Value) -> Lanes {
        let (b, shape) = (&self.b, self.shape(phi));
        let parts = if shape.is_sure() { Vec::new() } else { part_types(phi.ty()) };
        Lanes {
            base: shape.stride().map(|_| b.variable(Self::base_type(phi.ty(), shape))),
            holds: matches!(shape, Shape::Speculated(_)).then(|| b.variable(Type::bool())),
            parts: parts.into_iter().map(|ty| b.variable(ty.vector(self.width))).collect(),
        }
    }

    /// Emits a node and all that it dominates, for the lanes of the current mask.
    pub(super) fn emit_subtree(&mut self, node: Node) {
        let mask = self.mask;
        let mut next = Some(node);
        // A last child that all lanes reach is taken in this loop: such chains are long.
        while let Some(node) = next.take() {
            let children = self.analysis.flow.children(node);
            children.iter().for_each(|child| self.empty_inbox(child.start()));
            match node {
                Node::Block(block) => self.emit_block(block),
                Node::Loop(header) => self.emit_loop(header),
            }
            let emitted = self.emit_detour(node, mask);
            for &child in children.iter().filter(|child| !emitted.contains(child)) {
                self.mask = mask;
                let Inbox { reach, arrived, .. } = self.inboxes[child.start()];
                match (reach, arrived.map(|variable| self.b.read(variable))) {
                    (Reach::AllOrNone, Some(flag)) => {
                        self.when(flag, child, |this| this.emit_subtree(child))
                    }
                    (Reach::Some, Some(lanes)) => self.emit_masked(child, Mask { lanes, ..mask }),
                    _ if Some(&child) == children.last() => next = Some(child),
                    _ => self.emit_subtree(child),
                }
            }
        }
        self.mask = mask;
    }

    fn empty_inbox(&self, block: BlockId) {
        let inbox = &self.inboxes[block];
        if let Some(arrived) = inbox.arrived {
            self.b.store(arrived.allocated_type().zero(), arrived);
        }
        if let Some(untouched) = inbox.untouched {
            self.b.store(Value::bool(true), untouched);
        }
        for variable in inbox.phis.iter().flat_map(|(_, variables)| variables.values()) {
            self.b.store(variable.allocated_type().poison(), variable);
        }
    }

    /// Runs `node`, which `body` emits, only if `condition` holds.
    fn when(&mut self, condition: Value, node: Node, body: impl FnOnce(&mut Self)) {
        let (then, after) = (self.b.new_block(), self.b.new_block());
        let branch = self.b.branch(condition, then, after);
        // Calling the branch unlikely has registers spilled inside the rare code, not around it.
        if self.analysis.flow.is_rare(node.start()) {
            branch.weigh(1, 1000);
        }
        self.emit_at(then, after, body);
        self.b.move_to(after);
    }

    fn emit_at(&mut self, start: Block, after: Block, body: impl FnOnce(&mut Self)) {
        self.b.move_to(start);
        body(self);
        self.b.jump(after);
    }

    fn emit_under(&mut self, node: Node, mask: Mask) {
        self.mask = mask;
        self.emit_subtree(node);
    }

    fn emit_masked(&mut self, node: Node, mask: Mask) {
        let flow = &self.analysis.flow;
        let bounds = match flow.predecessors[node.start()][..] {
            [from] if flow.children(Node::Block(from)).contains(&node) => {
                self.edge_bounds((from, node.start()))
            }
            _ => None,
        };
        let guarded = |this: &mut Self, mask: Mask| {
            let possible =
                bounds.map_or(Value::bool(true), |bounds| this.b.not(bounds.surely_none));
            this.when(possible, node, |this| {
                this.when(mask.any(&this.b), node, |this| this.emit_under(node, mask))
            });
        };
        if !self.grants_full_copy(node) {
            return guarded(self, mask);
        }
        let (full, partial, after) = (self.b.new_block(), self.b.new_block(), self.b.new_block());
        let all = bounds.map_or_else(|| mask.all(&self.b), |bounds| bounds.surely_all);
        self.b.branch(all, full, partial);
        self.emit_at(full, after, |this| this.emit_under(node, Mask::full(this.width)));
        self.emit_at(partial, after, |this| guarded(this, Mask { maybe_full: false, ..mask }));
        self.b.move_to(after);
    }

    /// Emits both arms of a divergent branch of which one is rare, and gives them. The usual arm has a
    /// copy for when no lane takes the other, so that the masks of the two stay out of the hot code.
    fn emit_detour(&mut self, node: Node, mask: Mask) -> Vec<Node> {
        let (flow, from) = (&self.analysis.flow, node.start());
        let is_arm = |child: &Node| {
            flow.predecessors[child.start()] == [from]
                && self.inboxes[child.start()].reach == Reach::Some
        };
        let arms = Vec::from_iter(flow.children(node).iter().copied().filter(is_arm));
        let (usual, rare) = match (node, &arms[..]) {
            (Node::Block(_), &[usual, rare] | &[rare, usual]) if flow.is_rare(rare.start()) => {
                (usual, rare)
            }
            _ => return Vec::new(),
        };
        if !self.grants_copy(usual) {
            return Vec::new();
        }
        let arrived = |this: &Self, arm: Node| {
            let variable = this.inboxes[arm.start()].arrived.expect("some lanes reach it");
            Mask { lanes: this.b.read(variable), ..mask }
        };
        let [test, plain, detour, after] = [(); 4].map(|()| self.b.new_block());
        let bounds = self.edge_bounds((from, usual.start()));
        let surely = bounds.map_or(Value::bool(false), |bounds| bounds.surely_all);
        self.b.branch(surely, plain, test).weigh(1000, 1);
        self.b.move_to(test);
        self.b.branch(arrived(self, rare).any(&self.b), detour, plain).weigh(1, 1000);
        self.emit_at(plain, after, |this| this.emit_under(usual, mask));
        self.emit_at(detour, after, |this| {
            for &arm in &arms {
                let mask = Mask { maybe_full: false, ..arrived(this, arm) };
                this.when(mask.any(&this.b), arm, |this| this.emit_under(arm, mask));
            }
        });
        self.b.move_to(after);
        arms
    }

    /// Whether to emit a second copy of a subtree, with plain memory accesses, for when all lanes take it.
    fn grants_full_copy(&mut self, node: Node) -> bool {
        self.mask.is_full() && self.grants_copy(node)
    }

    fn grants_copy(&mut self, node: Node) -> bool {
        let flow = &self.analysis.flow;
        if self.copy_budget == 0 || flow.is_rare(node.start()) {
            return false;
        }
        let instructions: Vec<_> = flow
            .subtree(node)
            .into_iter()
            .flat_map(|block| flow.blocks[block].instructions())
            .collect();
        let is_masked = |access: &Value| {
            access.address().is_some_and(|address| self.shape(address) != Shape::Uniform)
        };
        // All gangs must meet at the same copy of a barrier.
        let is_barrier =
            |call: &Value| call.callee().is_some_and(|callee| callee.name() == primitives::BARRIER);
        let granted = instructions.len() <= self.copy_budget
            && instructions.iter().any(is_masked)
            && !instructions.iter().any(is_barrier)
            && self.applies(&UNMASKED_COPIES);
        if granted {
            self.copy_budget -= instructions.len();
        }
        granted
    }

    fn emit_loop(&mut self, header: LoopId) {
        let (mask, body) = (self.mask, Node::Block(header));
        let returned = self.inboxes[header].returned.expect("a loop has a back edge");
        if !self.analysis.diverges(Node::Loop(header)) {
            return self.repeat(header, |_| mask, |this| this.b.read(returned));
        }

        if let Some(results) = self.retry_lane_by_lane(header) {
            self.values.extend(results);
            let successors = &self.analysis.flow.successors[header];
            let exits = successors.iter().filter(|&&to| to != header);
            return exits.for_each(|&to| self.take_edge((header, to), mask));
        }

        let staying = |this: &Self| Mask { lanes: this.b.read(returned), ..mask };
        let while_any =
            |this: &mut Self| this.repeat(header, staying, |this| staying(this).any(&this.b));
        if self.grants_full_copy(body) {
            self.repeat(header, |_| mask, |this| staying(this).all(&this.b));
            self.when(staying(self).any(&self.b), body, while_any);
        } else {
            self.b.store(mask.lanes, returned);
            while_any(self);
        }
    }

    /// Emits `do { body } while (again)`.
    fn repeat(
        &mut self,
        header: LoopId,
        mask: impl Fn(&Self) -> Mask,
        again: impl Fn(&Self) -> Value,
    ) {
        let (top, after) = (self.b.new_block(), self.b.new_block());
        self.b.jump(top);
        self.b.move_to(top);
        let mask = mask(self);
        if let Some(returned) = self.inboxes[header].returned {
            self.b.store(returned.allocated_type().zero(), returned);
        }
        self.emit_under(Node::Block(header), mask);
        self.b.branch(again(self), top, after);
        self.b.move_to(after);
    }

    fn emit_block(&mut self, block: BlockId) {
        for (phi, variables) in &self.inboxes[block].phis {
            self.values.insert(*phi, variables.map(|variable| self.b.read(variable)));
        }
        let original = self.analysis.flow.blocks[block];
        let last = original.terminator();
        for instruction in original.instructions() {
            self.b.locate_at(instruction);
            if !instruction.is(Opcode::Phi) && instruction != last {
                let lanes = self.emit_instruction(instruction);
                self.values.insert(instruction, lanes);
            }
        }

        if last.is(Opcode::Ret) {
            self.emit_return(last);
        }
        let targets = &self.analysis.flow.successors[block];
        match original.condition().filter(|_| targets.len() > 1) {
            None => targets.iter().for_each(|&to| self.take_edge((block, to), self.mask)),
            Some(condition) if self.shape(condition) == Shape::Uniform => {
                self.emit_uniform_branch(block, condition)
            }
            Some(condition) => {
                let condition = self.vector(condition);
                for &to in targets {
                    let taken = self.leads_to(original, condition, self.analysis.flow.blocks[to]);
                    self.take_edge((block, to), self.mask.and(&self.b, taken));
                }
            }
        }
    }

    fn emit_uniform_branch(&self, block: BlockId, condition: Value) {
        let (b, flow) = (&self.b, &self.analysis.flow);
        let (original, targets) = (flow.blocks[block], &flow.successors[block]);
        // Only the edge that is taken last counts for such phis. Were they set on their edges,
        // LLVM would have a loop select between old and new values in every round.
        let (joins, plain): (Vec<_>, Vec<_>) =
            targets.iter().partition(|&&to| self.analysis.is_join(to));
        plain.into_iter().for_each(|to| self.set_phis((block, to), self.mask));

        let edges: Vec<_> = targets.iter().map(|_| b.new_block()).collect();
        let edge_to =
            |to: Block| edges[targets.binary_search(&flow.id(to)).expect("it is a successor")];
        let successors = original.successors();
        if original.terminator().is(Opcode::Br) {
            b.branch(self.base(condition), edge_to(successors[0]), edge_to(successors[1]));
        } else {
            let cases: Vec<_> = original
                .terminator()
                .cases()
                .into_iter()
                .map(|(value, to)| (value, edge_to(to)))
                .collect();
            b.switch(self.base(condition), edge_to(successors[0]), &cases);
        }
        let after = b.new_block();
        for (&edge, &to) in edges.iter().zip(targets) {
            b.move_to(edge);
            self.signal((block, to), self.mask);
            if joins.contains(&to) {
                self.set_phis((block, to), self.mask);
            }
            b.jump(after);
        }
        b.move_to(after);
    }

    /// The lanes in which `from` would branch to `to`.
    fn leads_to(&self, from: Block, condition: Value, to: Block) -> Value {
        let b = &self.b;
        let is_first = from.successors()[0] == to;
        if from.terminator().is(Opcode::Br) {
            return if is_first { condition } else { b.not(condition) };
        }
        // The default takes what the cases that lead elsewhere leave.
        let cases =
            from.terminator().cases().into_iter().filter(|(_, target)| (*target == to) != is_first);
        let matches =
            cases.map(|(value, _)| b.icmp(IntPredicate::Eq, condition, self.splat(value)));
        let any =
            matches.reduce(|left, right| b.or(left, right)).expect("the switch has two targets");
        if is_first { b.not(any) } else { any }
    }

    fn take_edge(&self, edge: Edge, mask: Mask) {
        self.signal(edge, mask);
        self.set_phis(edge, mask);
    }

    fn signal(&self, (from, to): Edge, mask: Mask) {
        let (b, inbox) = (&self.b, &self.inboxes[to]);
        if let Some(signal) = if to <= from { inbox.returned } else { inbox.arrived } {
            let news = match signal.allocated_type() == Type::bool() {
                true if mask.maybe_empty => mask.any(b),
                true => Value::bool(true),
                false => mask.lanes,
            };
            b.store(b.or(b.read(signal), news), signal);
        }
    }

    fn set_phis(&self, (from, to): Edge, mask: Mask) {
        let (b, inbox, from) = (&self.b, &self.inboxes[to], self.analysis.flow.blocks[from]);
        // A stride holds at a join only if all lanes bring it at once.
        let arrival = inbox.untouched.map(|untouched| {
            let any = if mask.maybe_empty { mask.any(b) } else { Value::bool(true) };
            let is_first = b.read(untouched);
            b.store(b.and(is_first, b.not(any)), untouched);
            (any, is_first)
        });
        for (phi, variables) in &inbox.phis {
            let (value, _) = phi
                .incoming()
                .into_iter()
                .find(|(_, block)| *block == from)
                .expect("a phi covers each edge");
            let mut lanes = match value.is_undefined() {
                true => variables.map(|variable| variable.allocated_type().undef()),
                false => self.lanes_as(value, self.shape(*phi)),
            };
            if let Some((_, is_first)) = arrival {
                lanes.holds = lanes.holds.map(|holds| b.and(is_first, b.freeze(holds)));
            }
            for (value, variable) in lanes.values().zip(variables.values()) {
                let value = match arrival {
                    _ if !self.analysis.is_join(to) => value,
                    Some((any, _)) if value.ty().is_scalar() => {
                        b.select(any, value, b.read(variable))
                    }
                    // Lanes that go another way may write too, since they will write again when they
                    // come. A loop's exit then needs no mask of its own.
                    _ => self.mask.choose(b, value, b.read(variable)),
                };
                b.store(value, variable);
            }
        }
    }
}
