//! Brings an entry into the form that is easy to copy: with one way out, and with every value that
//! leaves its block in a stack slot, so that there are no phis.

use std::collections::HashSet;

use trefoil_llvm::{Block, Builder, Function, Opcode, Value};
use trefoil_passes::analysis::flow::Flow;
use trefoil_passes::{Context, Result, kernel};

pub struct Body {
    /// Its first block has only the variables.
    pub entry: Function,
    /// The other blocks but `done`, in reverse post-order.
    pub blocks: Vec<Block>,
    /// The one block that returns.
    pub done: Block,
    /// The reads of the ids that tell the copies apart, each with its dimension.
    pub ids: Vec<(Value, usize)>,
    pub private_arrays: Vec<Value>,
    pub local_variables: Vec<Value>,
    /// Whether work-items meet or share local memory. A thread then cannot take a path of its own
    /// through its work-items.
    pub cooperates: bool,
    /// The branches, such as `if (i < n)`, on which adjacent groups nearly always agree. Nothing has
    /// been written before them, so a thread whose work-items differ can start them again one by one.
    pub guards: HashSet<Value>,
    /// Whether an instruction is one at which work-items meet.
    pub is_convergent: fn(Value) -> bool,
}

impl Body {
    pub fn new(
        entry: Function,
        ids: Vec<(Value, usize)>,
        local_variables: Vec<Value>,
        cooperates: bool,
        is_convergent: fn(Value) -> bool,
        cx: &Context<'_>,
    ) -> Result<Self> {
        let guards = if cooperates { HashSet::new() } else { guards(entry) };

        let (private_arrays, done) = (isolate_variables(entry), join_returns(entry));
        // What comes before a branch then stays in lockstep even if the copies part there.
        for block in entry.blocks().into_iter().filter(|block| block.condition().is_some()) {
            block.terminator().split_block();
        }
        cx.optimizer.run_on(entry, "reg2mem")?;
        let blocks = entry.reverse_post_order().into_iter().skip(1).filter(|&block| block != done);
        let blocks = blocks.collect();
        Ok(Self {
            entry,
            blocks,
            done,
            ids,
            private_arrays,
            local_variables,
            cooperates,
            guards,
            is_convergent,
        })
    }
}

fn guards(entry: Function) -> HashSet<Value> {
    let flow = Flow::new(entry);
    let (mut is_clean, mut guards) = (vec![false; flow.blocks.len()], HashSet::new());
    // The values that ids and arguments alone decide.
    let mut known = HashSet::new();
    for (id, block) in flow.blocks.iter().enumerate() {
        let code = block.instructions();
        is_clean[id] = flow.predecessors[id].iter().all(|&from| is_clean[from])
            && !code.iter().any(|&each| each.has_side_effects() && !is_hint(each));
        for each in code {
            let is_known = |input: &Value| !input.is_instruction() || known.contains(input);
            let reads_data = each.reads_memory() && kernel::loaded_offset(each).is_none();
            if !reads_data && each.operands().iter().all(is_known) {
                known.insert(each);
            }
        }
        let branch = block.terminator();
        if is_clean[id] && branch.is(Opcode::Br) && known.contains(&branch) {
            guards.insert(branch);
        }
    }
    guards
}

fn is_hint(instruction: Value) -> bool {
    let hints = ["llvm.assume", "llvm.experimental.noalias.scope.decl", "llvm.lifetime.start"];
    let name = instruction.callee().and_then(Function::intrinsic_name);
    name.is_some_and(|name| hints.contains(&name.as_str()))
}

/// Leaves only the private arrays in the first block, and returns them.
fn isolate_variables(entry: Function) -> Vec<Value> {
    let code = entry.entry().instructions();
    code[0].split_block();
    let b = Builder::before(entry.entry().terminator());
    let hoist = |array: Value| {
        let moved = b.copy(array, &array.operands(), array.ty());
        array.replace_with(moved);
        moved
    };
    code.into_iter().filter(|each| each.is(Opcode::Alloca)).map(hoist).collect()
}

/// An entry returns nothing, or always the same constant.
fn join_returns(entry: Function) -> Block {
    let (blocks, done, mut result) = (entry.blocks(), entry.append_block(), None);
    for block in blocks.into_iter().filter(|block| block.terminator().is(Opcode::Ret)) {
        result = block.terminator().operands().pop();
        block.terminator().erase();
        Builder::at_end(block).jump(done);
    }
    Builder::at_end(done).ret(result);
    done
}
