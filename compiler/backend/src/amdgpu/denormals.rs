//! Moves the scaling of denormals behind a branch that the whole wave takes or skips.
//!
//! The instructions for roots and logarithms flush denormals, so the library scales those. That
//! takes five more vector instructions, and hardly any wave has a denormal. The test takes one.

use std::collections::{HashMap, HashSet};

use trefoil_abi::AmdgpuTarget;
use trefoil_llvm::{Block, Builder, IntPredicate, Module, Opcode, Type, Value};
use trefoil_passes::{Context, Pass, Result, kernel, spir};

use super::waves;
use crate::gpu::{self, Gpu};

pub const PASS: Pass = Pass::optional(
    "branch-on-denormals",
    "Scales the operands of roots and logarithms only in a wave that has a denormal",
    run,
);

/// The classes of `llvm.is.fpclass` that are denormal.
const DENORMAL: i64 = 0x90;

/// Tests share a branch, as the scheduler cannot move code across one. Their operands all stay in
/// registers until then, so only this many do.
const MOST_TESTS: usize = 4;

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for function in module.definitions() {
        let mask = Type::int(waves::size(function, AmdgpuTarget::of(cx)));
        let branches = function.blocks().into_iter().map(|block| branch_in(module, block, mask));
        if branches.sum::<usize>() > 0 {
            cx.remark(function, "denormals take a branch");
        }
    }
    Ok(())
}

/// Returns the number of new branches. None may lie before a load, which would then start late.
fn branch_in(module: &Module, block: Block, mask: Type) -> usize {
    let code = block.instructions();
    let last_load = code.iter().copied().rfind(|&each| is_slow_load(each));
    let tests: Vec<_> = code.into_iter().filter(|&each| is_test(each)).collect();
    let (mut rest, mut branches) = (&tests[..], 0);
    while !rest.is_empty() {
        let sizes = 1..=rest.len().min(MOST_TESTS);
        let slice = sizes.map_while(|size| Slice::find(&rest[..size])).last();
        rest = &rest[slice.as_ref().map_or(1, |slice| slice.tests.len())..];
        let precedes_load = |slice: &Slice<'_>| from(slice.last()).any(|it| Some(it) == last_load);
        if let Some(slice) = slice.filter(|slice| !precedes_load(slice)) {
            slice.branch(module, mask);
            branches += 1;
        }
    }
    branches
}

fn is_test(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name() == "llvm.is.fpclass.f32")
        && instruction.operand(1).as_int() == Some(DENORMAL)
}

/// Whether an instruction reads a buffer or an image.
fn is_slow_load(instruction: Value) -> bool {
    let is_local = |address: Value| address.ty() == Type::pointer(spir::LOCAL);
    instruction.reads_memory()
        && !instruction.has_side_effects()
        && !instruction.address().is_some_and(is_local)
        && kernel::loaded_offset(instruction).is_none()
}

/// The instructions of a block from one on.
fn from(first: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(first), |each| each.next())
}

/// The code that is simpler where some independent tests of one block are false.
struct Slice<'a> {
    tests: &'a [Value],
    /// Their selects, what uses a select of constants, and all between those.
    code: Vec<Value>,
    /// The other instructions before the last of those that depend on any.
    users: Vec<Value>,
}

impl<'a> Slice<'a> {
    fn find(tests: &'a [Value]) -> Option<Self> {
        let is_near = |each: &Value| each.block() == tests[0].block() && !each.is(Opcode::Phi);
        let selects = tests.iter().flat_map(|test| test.users()).filter(is_near);
        let mut members: HashSet<_> = selects.filter(|it| Self::is_select(*it, tests)).collect();
        let of_constants = members.iter().filter(|select| select.operand(2).is_constant());
        members.extend(Vec::from_iter(of_constants.flat_map(|it| it.users()).filter(is_near)));

        let (mut dependents, mut known, mut missing) = (Vec::new(), HashSet::new(), members.len());
        for each in from(tests[0]) {
            if missing == 0 {
                break;
            }
            missing -= usize::from(members.contains(&each));
            if members.contains(&each) || each.operands().iter().any(|it| known.contains(it)) {
                (is_movable(each) && !tests.contains(&each)).then_some(())?;
                dependents.push(each);
                known.insert(each);
            }
        }
        for each in dependents.iter().rev() {
            if members.contains(each) {
                members.extend(each.operands());
            }
        }
        let (code, users): (Vec<Value>, _) = dependents.iter().partition(|it| members.contains(it));
        let is_selected = |&test: &Value| code.iter().any(|each| each.operand(0) == test);
        (missing == 0 && tests.iter().all(is_selected)).then_some(Self { tests, code, users })
    }

    fn is_select(instruction: Value, tests: &[Value]) -> bool {
        instruction.is(Opcode::Select) && tests.contains(&instruction.operand(0))
    }

    fn last(&self) -> Value {
        self.code[self.code.len() - 1]
    }

    /// Runs a copy without the selects, and then the code itself if any lane needs that.
    fn branch(&self, module: &Module, mask: Type) {
        let head = self.last().block();
        let join = self.last().next().expect("a block has an end").split_block();
        self.users.iter().rev().for_each(|&user| Builder::at_start(join).take(user));
        head.terminator().erase();
        let (b, rare) = (Builder::at_end(head), head.function().append_block());
        let mut simple = HashMap::new();
        for &each in &self.code {
            let operands = each.operands().into_iter().map(|it| *simple.get(&it).unwrap_or(&it));
            let operands: Vec<_> = operands.collect();
            let is_select = Self::is_select(each, self.tests);
            let copy = if is_select { operands[2] } else { b.copy(each, &operands, each.ty()) };
            simple.insert(each, copy);
            let is_only_selected = |it: &Value| it.is(Opcode::FMul) && it.users() == [each];
            let scaled = is_select.then(|| each.operand(1)).filter(is_only_selected);
            scaled.into_iter().chain([each]).for_each(|it| Builder::at_end(rare).take(it));
        }
        Builder::at_end(rare).jump(join);
        keep_loads(module, &b);
        let any = self.tests.iter().copied().reduce(|x, y| b.binary(Opcode::Or, x, y));
        let lanes = b.intrinsic("llvm.amdgcn.ballot", mask, any.as_slice());
        b.branch(b.icmp(IntPredicate::Ne, lanes, mask.zero()), rare, join).weigh(1, 2000);

        for &each in &self.code {
            let mut users = each.users();
            users.retain(|user| user.block() != rare);
            if !users.is_empty() {
                let ways = [(simple[&each], head), (each, rare)];
                let phi = Builder::at_start(join).phi(each.ty(), &ways);
                users.into_iter().for_each(|user| user.replace_operand(each, |_| Some(phi)));
            }
        }
    }
}

fn is_movable(instruction: Value) -> bool {
    !instruction.has_side_effects()
        && !instruction.reads_memory()
        && !gpu::is_convergent(instruction)
        && instruction.next().is_some()
}

/// Uses what a block has loaded for later ones. LLVM would sink each load to its first real use,
/// and so wait for one after another.
fn keep_loads(module: &Module, b: &Builder) {
    let mut loaded = HashSet::new();
    for each in b.block().instructions() {
        if is_slow_load(each) || each.operands().iter().any(|it| loaded.contains(it)) {
            loaded.insert(each);
            let is_data = each.ty() != Type::bool() && each.ty().address_space().is_none();
            if is_data && each.users().iter().any(|user| user.block() != b.block()) {
                b.call(
                    module.declare("llvm.fake.use", Type::void().variadic_function(&[])),
                    &[each],
                );
            }
        }
    }
}
