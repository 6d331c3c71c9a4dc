//! Finds what differs between the work-items of one thread: values, and the paths that they take.

use std::collections::{BTreeSet, HashMap};

use trefoil_abi::Coarsening;
use trefoil_llvm::{Block, Opcode, Type, Value};

use super::body::Body;

/// A bit for each dimension along which something differs.
pub type Dimensions = u8;

/// Blocks with one way in and one way out, within which the work-items may part. Each work-item
/// runs through a copy of its own, one after another.
pub struct Region {
    /// In reverse post-order.
    pub blocks: Vec<Block>,
    pub exit: Block,
}

pub struct Variance {
    /// A stack slot has the dimensions of what it holds.
    values: HashMap<Value, Dimensions>,
    pub regions: Vec<Region>,
}

impl Variance {
    /// Gives `None` if a work-item might meet the rest of its group within a region.
    pub fn of(body: &Body, Coarsening(factors): Coarsening) -> Option<Self> {
        let bit = |dimension: usize| Dimensions::from(factors[dimension] > 1) << dimension;
        let (graph, all) = (Graph::new(body), bit(0) | bit(1));
        let ids = body.ids.iter().map(|&(id, dimension)| (id, bit(dimension)));
        let memory = body.private_arrays.iter().chain(&body.local_variables).map(|&at| (at, all));
        let mut this = Self { values: ids.chain(memory).collect(), regions: Vec::new() };
        let mut regions: Vec<BTreeSet<usize>> = Vec::new();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (id, block) in body.blocks.iter().enumerate() {
                let is_apart = regions.iter().any(|region| region.contains(&id));
                for each in block.instructions() {
                    has_changed |= this
                        .update(each, if is_apart || must_repeat(body, each) { all } else { 0 });
                }
                let branch = block.terminator();
                if !is_apart && this.dimensions(branch) != 0 && !body.guards.contains(&branch) {
                    graph.add_region(id, &mut regions);
                    has_changed = true;
                }
            }
        }
        for ids in regions {
            let blocks: Vec<_> = ids.iter().map(|&id| body.blocks[id]).collect();
            let exit = graph.exits(&ids).first().and_then(|&id| body.blocks.get(id)).copied();
            this.regions.push(Region { blocks, exit: exit.unwrap_or(body.done) });
        }
        let blocks = this.regions.iter().flat_map(|region| &region.blocks);
        (!blocks.flat_map(|block| block.instructions()).any(body.is_convergent)).then_some(this)
    }

    pub fn dimensions(&self, value: Value) -> Dimensions {
        self.values.get(&value).copied().unwrap_or(0)
    }

    pub fn is_in_region(&self, block: Block) -> bool {
        self.regions.iter().any(|region| region.blocks.contains(&block))
    }

    /// Gives an instruction the dimensions of its operands and `more`, and says if that is news.
    fn update(&mut self, instruction: Value, more: Dimensions) -> bool {
        let operands = instruction.operands().into_iter();
        let new = operands.fold(more, |all, operand| all | self.dimensions(operand));
        let stored_to = instruction.address().filter(|_| instruction.is(Opcode::Store));
        let mut has_changed = false;
        for value in stored_to.filter(|at| at.is(Opcode::Alloca)).into_iter().chain([instruction]) {
            let known = self.values.entry(value).or_default();
            has_changed |= new & !*known != 0;
            *known |= new;
        }
        has_changed
    }
}

/// Whether each work-item must run an instruction itself, even with the same operands.
fn must_repeat(body: &Body, instruction: Value) -> bool {
    let is_barrier = (body.is_convergent)(instruction) && instruction.ty() == Type::void();
    match instruction.opcode() {
        Some(Opcode::Store) => instruction.is_volatile() || instruction.is_atomic(),
        Some(Opcode::Fence) => false,
        _ => instruction.has_side_effects() && !is_barrier,
    }
}

/// The edges between [`Body::blocks`], by index. The index after the last is that of [`Body::done`].
struct Graph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
    fn new(body: &Body) -> Self {
        let ids: HashMap<_, _> = body.blocks.iter().copied().chain([body.done]).zip(0..).collect();
        let targets = |block: &Block| block.successors().iter().map(|to| ids[to]).collect();
        let successors: Vec<Vec<usize>> = body.blocks.iter().map(targets).collect();
        let mut predecessors = vec![Vec::new(); ids.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        Self { successors, predecessors }
    }

    fn exits(&self, region: &BTreeSet<usize>) -> BTreeSet<usize> {
        let targets = region.iter().flat_map(|&from| &self.successors[from]);
        targets.copied().filter(|to| !region.contains(to)).collect()
    }

    /// Grows a region from a branch until it has one way in and one way out. It takes in those of
    /// `regions` that it meets.
    fn add_region(&self, branch: usize, regions: &mut Vec<BTreeSet<usize>>) {
        let mut region = BTreeSet::from([branch]);
        loop {
            let size = region.len();
            let exits = self.exits(&region);
            region.extend(exits.first().filter(|_| exits.len() > 1));
            let sources = region.iter().skip(1).flat_map(|&to| &self.predecessors[to]);
            region.extend(Vec::from_iter(sources.copied()));
            let met: Vec<_> = regions.extract_if(.., |other| !other.is_disjoint(&region)).collect();
            region.extend(met.into_iter().flatten());
            if region.len() == size {
                return regions.push(region);
            }
        }
    }
}
