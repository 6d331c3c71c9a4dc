//! Scheduling for register pressure: runs independent chains of arithmetic in batches that fit.
//!
//! A kernel that keeps 16 sums, or a `float16`, advances them all in turn, and so would move
//! them to the stack and back at every step. LLVM's scheduler would mend that by finishing one
//! chain after another, which leaves the core waiting on each result.
//!
//! The opposite fault is that of a few chains that run one after another and share their inputs, as
//! the rows of a small matrix product do. They keep all inputs alive, and are interleaved.

use std::collections::{HashMap, HashSet};

use petgraph::unionfind::UnionFind;
use trefoil_llvm::{Block, Builder, Function, Layout, Module, Opcode, Ordering, Value};
use trefoil_passes::{Context, Optimization, Pass, Result};
use trefoil_vectorizer::ONE_THREAD;
use trefoil_vectorizer::cost::CostModel;

pub const PASS: Pass = Pass::optional(
    "schedule-chains",
    "Runs independent chains of arithmetic in batches that fit the registers",
    run,
)
.with(&[INTERLEAVE_CHAINS]);

const INTERLEAVE_CHAINS: Optimization = Optimization {
    name: "interleave-chains",
    summary: "Advances chains of arithmetic in turn, if they share more inputs than fit the registers",
};

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for block in module.definitions().flat_map(Function::blocks) {
        interleave(block, cx);
        reorder(block, cx);
    }
    Ok(())
}

/// Works on a block whose only effects are stores that follow all its loads. They go last.
fn interleave(block: Block, cx: &Context<'_>) {
    let mut code = block.instructions();
    code.retain(|it| !it.is(Opcode::Phi) && *it != block.terminator());
    let is_pure = |it: &Value| !it.has_side_effects() && !it.is(Opcode::Alloca);
    let may_sink = |it: &Value| it.is(Opcode::Store) && !it.is_volatile() && !it.is_atomic();
    let mut from_first_store = code.iter().skip_while(|it| is_pure(it));
    if !from_first_store.all(|it| may_sink(it) || is_pure(it) && !it.reads_memory()) {
        return;
    }
    let old =
        Stretch { code: &code, model: super::cost_model(cx), layout: block.function().layout() };
    let before = old.pressure();
    // Values from outside the block need registers too.
    if 2 * before <= old.model.processor.vector_registers().into() {
        return;
    }
    let order = old.in_lockstep();
    if 2 * (Stretch { code: &order, ..old }).pressure() <= before
        && cx.applies(&INTERLEAVE_CHAINS, block.function())
    {
        let b = Builder::before(block.terminator());
        order.into_iter().for_each(|instruction| b.take(instruction));
    }
}

/// Leaves the old loads for dead code elimination.
fn reorder(block: Block, cx: &Context<'_>) {
    let layout = block.function().layout();
    let is_fixed = |value: &Value| {
        value.has_side_effects() || value.is(Opcode::Phi) || value.is(Opcode::Alloca)
    };
    let mut instructions = block.instructions();
    instructions.pop();
    for code in instructions.split(is_fixed) {
        if (Stretch { code, model: super::cost_model(cx), layout }).reorder().is_some() {
            cx.remark(block.function(), "chains run in batches");
        }
    }
}

/// Instructions that may go in any order that their operands allow.
struct Stretch<'a> {
    code: &'a [Value],
    model: CostModel<'a>,
    layout: Layout,
}

impl Stretch<'_> {
    fn reorder(&self) -> Option<()> {
        let available = self.model.processor.vector_registers().into();
        let end = self.code.last().filter(|_| self.code.len() as u64 > available)?.next()?;
        let pressure = self.pressure();
        if !self.model.spills_too_often(pressure, self.size(self.code)) {
            return None;
        }
        let batches = self.deal(self.chains(), pressure.div_ceil(available))?;

        let b = Builder::before(end);
        for batch in &batches {
            // Or LLVM would keep what one batch has loaded for the next.
            b.fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, ONE_THREAD);
            let mut inputs = self.code.iter().map(|&value| (value, None)).collect();
            batch.iter().for_each(|&work| work.replace_uses_with(repeat(&b, work, &mut inputs)));
        }
        batches.into_iter().flatten().for_each(Value::erase);
        Some(())
    }

    fn registers(&self, value: Value) -> u64 {
        match value.ty().lanes() {
            1 => 0,
            _ => self.layout.size(value.ty()).div_ceil(self.model.processor.vector_bytes().into()),
        }
    }

    fn size(&self, code: &[Value]) -> u64 {
        code.iter().map(|&value| self.registers(value)).sum()
    }

    /// The most registers that wait for a later instruction of the stretch.
    fn pressure(&self) -> u64 {
        let mut is_alive: HashMap<_, _> = self.code.iter().map(|&value| (value, false)).collect();
        let (mut now, mut most) = (0, 0);
        for &value in self.code.iter().rev() {
            now -= if is_alive[&value] { self.registers(value) } else { 0 };
            for operand in value.operands() {
                if let Some(is_alive @ false) = is_alive.get_mut(&operand) {
                    *is_alive = true;
                    now += self.registers(operand);
                }
            }
            most = most.max(now);
        }
        most
    }

    /// The arithmetic in its order, each with a number for its chain. Loads, splats and the scalars
    /// behind them belong to none.
    fn chains(&self) -> Vec<(Value, usize)> {
        let (mut chains, mut work) = (UnionFind::new(self.code.len()), HashMap::new());
        for (index, &value) in self.code.iter().enumerate() {
            let earlier: Vec<usize> =
                value.operands().iter().filter_map(|operand| work.get(operand).copied()).collect();
            let only_moves = matches!(
                value.opcode(),
                Some(Opcode::Load | Opcode::InsertElement | Opcode::Shuffle)
            );
            if !earlier.is_empty() || self.registers(value) > 0 && !only_moves {
                work.insert(value, index);
            }
            for other in earlier {
                chains.union(index, other);
            }
        }
        self.code
            .iter()
            .filter_map(|value| Some((*value, chains.find(*work.get(value)?))))
            .collect()
    }

    /// The code with every chain's first step first, and so on. An input comes just before its first use.
    fn in_lockstep(&self) -> Vec<Value> {
        let (mut steps, mut work) = (HashMap::new(), Vec::new());
        for (value, _) in self.chains().into_iter().filter(|(it, _)| !it.is(Opcode::Store)) {
            let earlier = value.operands().iter().filter_map(|it| steps.get(it).copied()).max();
            steps.insert(value, earlier.map_or(0, |step| step + 1));
            work.push(value);
        }
        work.sort_by_key(|value| steps[value]);
        let (stores, others): (Vec<_>, Vec<_>) =
            self.code.iter().partition(|it| it.is(Opcode::Store));
        let (mut left, mut order) = (self.code.iter().copied().collect(), Vec::new());
        [work, others, stores].concat().into_iter().for_each(|it| place(it, &mut left, &mut order));
        order
    }

    /// Neighbouring chains go together, since they tend to share their loads.
    /// `None` if one chain is too large for a batch.
    fn deal(&self, work: Vec<(Value, usize)>, count: u64) -> Option<Vec<Vec<Value>>> {
        let mut sizes = vec![0; self.code.len()];
        work.iter().for_each(|&(value, chain)| sizes[chain] += self.registers(value));
        let share = sizes.iter().sum::<u64>().div_ceil(count).max(1);
        if sizes.iter().any(|&size| size > share) {
            return None;
        }
        let (mut batches, mut batch_of, mut dealt) =
            (vec![Vec::new(); count as usize], HashMap::new(), 0);
        for (value, chain) in work {
            let batch = batch_of.entry(chain).or_insert_with(|| {
                dealt += sizes[chain];
                ((dealt - sizes[chain] / 2).saturating_sub(1) / share) as usize
            });
            batches[*batch].push(value);
        }
        Some(batches)
    }
}

/// Moves an instruction from `left` to `order`, after those of its operands that are left too.
fn place(value: Value, left: &mut HashSet<Value>, order: &mut Vec<Value>) {
    if left.remove(&value) {
        value.operands().into_iter().for_each(|operand| place(operand, left, order));
        order.push(value);
    }
}

/// Copies an instruction, and those of the stretch that it needs and this batch has not yet copied.
fn repeat(b: &Builder, value: Value, copies: &mut HashMap<Value, Option<Value>>) -> Value {
    let operand = |operand| match copies.get(&operand) {
        Some(None) => repeat(b, operand, copies),
        Some(Some(copy)) => *copy,
        None => operand,
    };
    let operands: Vec<_> = value.operands().into_iter().map(operand).collect();
    let copy = b.copy(value, &operands, value.ty());
    copies.insert(value, Some(copy));
    copy
}
