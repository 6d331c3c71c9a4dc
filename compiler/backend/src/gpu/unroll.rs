//! Unrolls loops that only read more deeply than LLVM would.
//!
//! A thread waits for memory once in each round, however many loads the round has. So when a grid is
//! too small to hide that wait, the time falls with the number of rounds.

use trefoil_llvm::{Block, Function, Module, Opcode, Type, Value};
use trefoil_passes::property::Property;
use trefoil_passes::{Context, Optimization, Result, spir};

pub const DEEP: Optimization = Optimization {
    name: "unroll-deeply",
    summary: "Unrolls short loops that only read, so that more loads are in flight",
};

/// Whether a function has such a loop.
pub const IS_DEEP: Property<bool> = Property::new("trefoil-unrolled-deeply");

/// LLVM's own factor. Its unrolled loop is unrolled again, so a short loop still runs in the first.
const FIRST_FACTOR: usize = 4;

/// The words that a round may load. Each needs a register until it has arrived.
const WORDS_IN_FLIGHT: u64 = 32;

/// The instructions of a loop before it is unrolled.
const LONGEST_LOOP: usize = 32;

/// Metadata on one load of each chosen loop. Its copies tell the unrolled loop from the remainder.
const MARK: &str = "trefoil.round";

const UNROLL: &str = "loop-unroll<O3>";

pub fn run(module: &Module, cx: &Context<'_>) -> Result {
    for block in module.definitions().flat_map(loops_of_one_block) {
        let code = block.instructions();
        let only_reads = !code.iter().any(|each| each.has_side_effects());
        if let Some(load) = global_loads(block).next()
            && only_reads
            && code.len() <= LONGEST_LOOP
            && cx.allows(&DEEP)
        {
            load.set_metadata(MARK, Value::node(&[]));
        }
    }
    cx.optimizer.run(module, &format!("function({UNROLL})"))?;
    for function in module.definitions() {
        let loops = loops_of_one_block(function).into_iter();
        let factors: Vec<_> = loops.filter_map(|each| Some((each, second_factor(each)?))).collect();
        if !factors.is_empty() && cx.applies(&DEEP, function) {
            for (block, factor) in factors {
                block.terminator().ask_to_unroll(factor);
            }
            IS_DEEP.set(function, true);
            cx.optimizer.run_on(function, UNROLL)?;
        }
    }
    Ok(())
}

pub fn loops_of_one_block(function: Function) -> Vec<Block> {
    function.blocks().into_iter().filter(|block| block.successors().contains(block)).collect()
}

pub fn global_loads(block: Block) -> impl Iterator<Item = Value> {
    let is_global = |load: &Value| load.operand(0).ty() == Type::pointer(spir::GLOBAL);
    block.instructions().into_iter().filter(|each| each.is(Opcode::Load)).filter(is_global)
}

fn second_factor(block: Block) -> Option<u32> {
    let rounds = global_loads(block).filter(|load| load.metadata(MARK).is_some()).count();
    let layout = block.function().layout();
    let words: u64 = global_loads(block).map(|load| layout.size(load.ty()).div_ceil(4)).sum();
    let factor = (rounds == FIRST_FACTOR).then(|| WORDS_IN_FLIGHT / words)?;
    (factor > 1).then(|| 1 << factor.ilog2())
}
