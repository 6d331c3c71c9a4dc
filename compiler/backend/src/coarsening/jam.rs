//! Emits the copies of a body in lockstep. The body itself stays, in a loop, for the threads at the
//! edge of the grid and for those whose work-items differ at a guard.

use trefoil_abi::Coarsening;
use trefoil_llvm::{Block, Builder, IntPredicate, Module, Opcode, Value};
use trefoil_passes::spir;

use super::body::Body;
use super::variance::{Region, Variance};
use crate::cloning::ValueMap;

/// What the copies stand for. They are numbered along the first dimension first.
pub trait Copies {
    /// Whether the copies take turns at each instruction. A core that runs one thread needs that
    /// to overlap their chains of arithmetic.
    const TAKE_TURNS: bool = false;

    /// What each of [`Body::ids`] is in a copy.
    fn ids(&self, b: &Builder, copy: Value) -> Vec<Value>;

    /// Whether a copy is within the grid.
    fn exists(&self, b: &Builder, copy: Value) -> Value;
}

/// `prepare` may emit code at the start of the function.
pub fn jam<C: Copies>(
    module: &Module,
    body: &Body,
    variance: &Variance,
    factors: Coarsening,
    prepare: impl FnOnce(&Builder) -> C,
) {
    let start = body.entry.entry();
    start.terminator().erase();
    let (variables, b) = (start.instructions(), Builder::at_end(start));
    let groups = prepare(&b);
    let result = body.done.terminator().operands().pop();
    let copies = (0..factors.copies()).map(|_| ValueMap::default()).collect();
    let (one_by_one, targets) = (b.new_block(), ValueMap::default());
    let mut jam = Jam { variance, factors, copies, targets, one_by_one, take_turns: C::TAKE_TURNS };

    jam.instructions(&b, &variables);
    for (index, copy) in jam.copies.iter_mut().enumerate() {
        let ids = groups.ids(&b, Value::i32(index as i32));
        body.ids.iter().zip(ids).for_each(|(&(read, _), id)| copy.set(read, id));
        for &variable in body.local_variables.iter().filter(|_| index > 0) {
            copy.set(variable, another_local(module, variable));
        }
    }
    for &block in body.blocks.iter().chain([&body.done]) {
        jam.targets.set_block(block, b.new_block());
    }
    let first = jam.targets.block(body.blocks[0]);
    if body.cooperates {
        b.jump(first);
    } else {
        let last = Value::i32(factors.copies() as i32 - 1);
        b.branch(groups.exists(&b, last), first, one_by_one).weigh(2000, 1);
    }

    for &block in &body.blocks {
        b.move_to(jam.targets.block(block));
        match variance.regions.iter().find(|region| region.blocks[0] == block) {
            Some(region) => jam.region(region),
            None if variance.is_in_region(block) => b.unreachable(),
            None => jam.block(&b, body, block),
        }
    }
    Builder::at_end(jam.targets.block(body.done)).ret(result);
    b.move_to(one_by_one);
    run_one_by_one(&b, body, &groups, factors.copies());
    b.ret(result);
}

fn run_one_by_one(b: &Builder, body: &Body, groups: &impl Copies, count: usize) {
    body.done.terminator().erase();
    let mut latch = None;
    b.count(Value::i32(0), Value::i32(count as i32), Value::i32(1), |index| {
        let ids = groups.ids(b, index);
        body.ids.iter().zip(ids).for_each(|(&(read, _), id)| read.replace_with(id));
        b.when(groups.exists(b, index), || {
            b.jump(body.blocks[0]);
            b.move_to(body.done);
        });
        latch = Some(b.block());
    });
    latch.expect("the loop has a body").terminator().ask_to_unroll(1);
}

fn another_local(module: &Module, variable: Value) -> Value {
    let ty = variable.as_global().expect("a local variable is a global").ty();
    let copy = module.add_global(&variable.name(), ty, spir::LOCAL);
    copy.set_initializer(ty.poison());
    copy.make_internal();
    copy.value().set_alignment(variable.alignment())
}

struct Jam<'a> {
    variance: &'a Variance,
    factors: Coarsening,
    copies: Vec<ValueMap>,
    /// Where each block starts in lockstep.
    targets: ValueMap,
    one_by_one: Block,
    take_turns: bool,
}

impl Jam<'_> {
    /// Emits instructions for one copy after another, each once for each different result that it has.
    fn instructions(&mut self, b: &Builder, instructions: &[Value]) {
        let width = self.factors.0[0] as usize;
        for copy in 0..self.copies.len() {
            for &instruction in instructions {
                let varies = |at: u8| usize::from(self.variance.dimensions(instruction) >> at & 1);
                let twin = varies(0) * (copy % width) + varies(1) * (copy - copy % width);
                if twin == copy {
                    self.copies[copy].clone_instruction(b, instruction);
                } else {
                    let shared = self.copies[twin].get(instruction);
                    self.copies[copy].set(instruction, shared);
                }
            }
        }
    }

    fn block(&mut self, b: &Builder, body: &Body, block: Block) {
        let (branch, mut code) = (block.terminator(), block.instructions());
        code.retain(|&each| each != branch && body.ids.iter().all(|id| id.0 != each));
        // A work-item's adjacent stores stay together, so that they can still be joined.
        let is_store = |each: Value| each.is(Opcode::Store) && !each.operand(1).is(Opcode::Alloca);
        let (mut start, mut has_stored) = (0, false);
        for (index, &each) in code.iter().enumerate() {
            let meets = (body.is_convergent)(each) || each.is(Opcode::Fence);
            let loads =
                each.reads_memory() && !each.address().is_some_and(|at| at.is(Opcode::Alloca));
            if self.take_turns && !has_stored
                || meets
                || if has_stored { loads } else { is_store(each) }
            {
                self.instructions(b, &code[start..index]);
                (start, has_stored) = (index, is_store(each));
            }
        }
        self.instructions(b, &code[start..]);
        if let Some(condition) = block.condition() {
            let first = self.copies[0].get(condition);
            if self.variance.dimensions(condition) != 0 {
                let agrees = |copy: &ValueMap| b.icmp(IntPredicate::Eq, copy.get(condition), first);
                let all =
                    self.copies.iter().fold(Value::bool(true), |all, c| b.and(all, agrees(c)));
                let together = b.new_block();
                b.branch(all, together, self.one_by_one).weigh(2000, 1);
                b.move_to(together);
            }
            self.targets.set(condition, first);
        }
        self.targets.clone_instruction(b, branch);
    }

    fn region(&mut self, region: &Region) {
        let (mut first, last) = (self.targets.block(region.blocks[0]), self.copies.len() - 1);
        for (index, copy) in self.copies.iter_mut().enumerate() {
            let exit = self.targets.block(region.exit);
            let next = if index == last { exit } else { first.function().append_block() };
            copy.set_block(region.exit, next);
            copy.clone_blocks(&region.blocks, first);
            first = next;
        }
    }
}
