//! Finds the shape of every value, and which branches and loops diverge.

mod componentwise;
mod shape;

use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Block, Function, Layout, Opcode, Type, Value};

pub use self::shape::{Rule, SMALL_INDEX, Shape};
use crate::work_item::{Parameter, WorkItem};
use trefoil_passes::analysis::flow::{BlockId, Edge, Flow, LoopId, Node};
use trefoil_passes::{Context, Optimization, primitives, spir};

pub const SPECULATE_STRIDES: Optimization = Optimization {
    name: "speculate-strides",
    summary: "Tests whether a clamped, wrapped or divided index has a stride, to spare a gather",
};

/// Which of the lanes that ran a node's parent go on to the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    All,
    AllOrNone,
    Some,
}

pub struct Analysis {
    pub flow: Flow,
    layout: Layout,
    pub width: u32,
    shapes: HashMap<Value, Shape>,
    /// The values that addresses are made from, and the conditions of rare branches, which often test
    /// one. Speculating on any other value's stride would be of no use.
    address_parts: HashSet<Value>,
    /// `(uint)get_global_id(0)`, which wraps neither as a signed nor as an unsigned number.
    narrow_id: Option<Value>,
    divergent_loops: HashSet<LoopId>,
    /// Blocks whose lanes may arrive by different edges or at different times.
    joins: HashSet<BlockId>,
    /// The values whose speculated stride is unlikely to hold.
    doubtful: HashSet<Value>,
    /// The indices and addresses in which a uniform factor may set the lanes a pitch apart.
    columns: HashSet<Value>,
    /// Those whose stride breaks in many gangs, as they come from an index that is cut into short rows.
    straddlers: HashSet<Value>,
}

/// The operands that carry data.
pub fn inputs(instruction: Value) -> Vec<Value> {
    if instruction.is(Opcode::Call) { instruction.arguments() } else { instruction.operands() }
}

impl Analysis {
    pub fn of_work_item(item: WorkItem, width: u32, cx: &Context<'_>) -> Self {
        let by_lane =
            |parameter, exact| (item.parameter(parameter), Shape::Strided { stride: 1, exact });
        let shapes = HashMap::from([
            by_lane(Parameter::Lane, true),
            by_lane(Parameter::LocalX, true),
            by_lane(Parameter::GlobalX, false),
            by_lane(Parameter::NarrowGlobalX, true),
        ]);
        Self::new(item.function, width, shapes, Some(item.parameter(Parameter::NarrowGlobalX)), cx)
    }

    /// Analyses a function. `shapes` are those of the parameters and calls that are not uniform.
    pub fn new(
        function: Function,
        width: u32,
        shapes: HashMap<Value, Shape>,
        narrow_id: Option<Value>,
        cx: &Context<'_>,
    ) -> Self {
        let mut analysis = Self {
            flow: Flow::new(function),
            layout: function.layout(),
            width,
            shapes,
            address_parts: if cx.allows(&SPECULATE_STRIDES) {
                address_parts(function)
            } else {
                HashSet::new()
            },
            narrow_id,
            divergent_loops: HashSet::new(),
            joins: HashSet::new(),
            doubtful: HashSet::new(),
            columns: HashSet::new(),
            straddlers: HashSet::new(),
        };
        analysis.solve();
        analysis
    }

    /// Starts from "all is uniform", and weakens that until nothing contradicts it.
    fn solve(&mut self) {
        let blocks = 0..self.flow.blocks.len();
        let instructions = self.flow.blocks.iter().flat_map(|block| block.instructions());
        let instructions = Vec::from_iter(instructions.filter(|it| !self.shapes.contains_key(it)));
        let exit_deciders: Vec<_> =
            self.flow.loops().map(|header| (header, self.flow.exit_deciders(header))).collect();
        let edge_deciders: Vec<_> = blocks
            .filter(|&block| !self.flow.blocks[block].phis().is_empty())
            .map(|block| (block, self.flow.edge_deciders(block)))
            .collect();

        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &instruction in &instructions {
                let (old, new) =
                    (self.shapes.get(&instruction).copied(), self.evaluate(instruction));
                let shape = old.map_or(new, |old| old.meet(new));
                let useless = matches!(shape, Shape::Speculated(_))
                    && !self.address_parts.contains(&instruction);
                let shape = if useless { Shape::Varying } else { shape };
                changed |= self.shapes.insert(instruction, shape) != Some(shape);
            }
            for (header, deciders) in exit_deciders.iter().rev() {
                changed |= self.any_diverges(deciders) && self.divergent_loops.insert(*header);
            }
            for (block, deciders) in &edge_deciders {
                let late = self.flow.predecessors[*block]
                    .iter()
                    .any(|&from| self.leaves_divergent_loop((from, *block)));
                changed |= (late || self.any_diverges(deciders)) && self.joins.insert(*block);
            }
        }
        self.columns = self.speculated_from(&instructions, Self::has_unknown_factor);
        self.straddlers = self.speculated_from(&instructions, Self::cuts_short_rows);
        for instruction in instructions {
            if self.is_doubtful(instruction) {
                self.doubtful.insert(instruction);
            }
        }
    }

    fn evaluate(&self, instruction: Value) -> Shape {
        if instruction.is(Opcode::Phi) {
            return self.evaluate_phi(instruction);
        }
        let operands = self.input_shapes(instruction);
        match instruction.callee().map(Function::name).as_deref() {
            Some(primitives::BARRIER | primitives::SUB_GROUP_BALLOT) => Shape::Uniform,
            Some(primitives::HOSTCALL) => Shape::Varying,
            Some(primitives::SUB_GROUP_SHUFFLE) if operands[..2].contains(&Shape::Uniform) => {
                Shape::Uniform
            }
            _ if matches!(instruction.opcode(), Some(Opcode::AtomicRmw | Opcode::CmpXchg)) => {
                Shape::Varying
            }
            // Until private arrays are laid out, their addresses do not show that each lane has its own.
            _ if instruction.is(Opcode::Load)
                && instruction.operand(0).ty() == Type::pointer(spir::PRIVATE) =>
            {
                Shape::Varying
            }
            _ if operands.iter().all(|&shape| shape == Shape::Uniform) => Shape::Uniform,
            _ if instruction.is(Opcode::ZExt) && Some(instruction.operand(0)) == self.narrow_id => {
                Shape::Strided { stride: 1, exact: false }
            }
            _ => shape::transfer(instruction, &operands, self.layout, self.width)
                .map_or(Shape::Varying, |(shape, _)| shape),
        }
    }

    fn evaluate_phi(&self, phi: Value) -> Shape {
        // What comes round a back edge has no shape at first.
        let known = |value: &Value| {
            !value.is_undefined() && (!value.is_instruction() || self.shapes.contains_key(value))
        };
        let shapes = phi.operands().into_iter().filter(known).map(|value| self.shape(value));
        let (block, common) = (self.flow.id(phi.block()), shapes.clone().reduce(Shape::meet));
        let common =
            if self.is_join(block) { Shape::Varying } else { common.unwrap_or(Shape::Uniform) };
        if common != Shape::Varying || self.flow.entered_node(block) == Node::Loop(block) {
            return common;
        }
        // Usually all lanes take the way that leaves an index as it is, as within an image's
        // borders.
        let strides = shapes.filter_map(|shape| Some((shape.is_sure(), shape.stride()?)));
        let best = strides.filter(|&(_, stride)| stride != 0).max();
        best.map_or(Shape::Varying, |(_, stride)| Shape::Speculated(stride))
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    pub fn input_shapes(&self, instruction: Value) -> Vec<Shape> {
        inputs(instruction).into_iter().map(|value| self.shape(value)).collect()
    }

    /// Whether a load, store or atomic operation will probably have to reach each lane's address by itself.
    pub fn goes_lane_by_lane(&self, access: Value) -> bool {
        let Some(address) = access.address() else { return false };
        let ty = match access.opcode() {
            Some(Opcode::Load) => access.ty(),
            Some(Opcode::Store) => access.operand(0).ty(),
            _ => access.operand(1).ty(),
        };
        let has_gaps = |stride: i64| stride.unsigned_abs() > self.layout.size(ty);
        self.probable_stride(address).is_none_or(has_gaps)
    }

    pub fn probable_stride(&self, address: Value) -> Option<i64> {
        self.shape(address).stride().filter(|_| !self.doubtful.contains(&address))
    }

    pub fn may_be_column(&self, value: Value) -> bool {
        self.columns.contains(&value)
    }

    pub fn straddles_rows(&self, value: Value) -> bool {
        self.straddlers.contains(&value)
    }

    /// The values with a speculated stride that pass a test, and those that follow from them.
    fn speculated_from(
        &self,
        instructions: &[Value],
        test: fn(&Self, Value) -> bool,
    ) -> HashSet<Value> {
        let mut found = HashSet::new();
        for &value in instructions {
            if matches!(self.shape(value), Shape::Speculated(_))
                && (test(self, value) || inputs(value).iter().any(|input| found.contains(input)))
            {
                found.insert(value);
            }
        }
        found
    }

    /// Whether it divides by the length of a few gangs or less, as that of a tile with a halo is.
    /// Gangs mostly fit into a power of two.
    fn cuts_short_rows(&self, value: Value) -> bool {
        use Opcode::*;
        let is_short = |row: u64| !row.is_power_of_two() && row < 8 * u64::from(self.width);
        matches!(value.opcode(), Some(UDiv | SDiv | URem | SRem))
            && value.operand(1).as_int().is_some_and(|row| is_short(row.unsigned_abs()))
    }

    fn has_unknown_factor(&self, value: Value) -> bool {
        value.is(Opcode::Mul)
            && !value.operand(1).is_constant()
            && self.shape(value).stride() != Some(0)
    }

    /// Whether a stride holds only if some factor turns out to be 1, or may come from a value that has none.
    fn is_doubtful(&self, value: Value) -> bool {
        let Shape::Speculated(_) = self.shape(value) else { return false };
        let spoils =
            |operand| self.shape(operand) == Shape::Varying || self.doubtful.contains(&operand);
        self.has_unknown_factor(value)
            || !value.is(Opcode::Select) && inputs(value).into_iter().any(spoils)
    }

    /// The rule by which the stride of a [`Shape::Speculated`] instruction is tested.
    pub fn rule(&self, instruction: Value) -> Rule {
        let found =
            shape::transfer(instruction, &self.input_shapes(instruction), self.layout, self.width);
        found.expect("a speculated stride has a rule").1
    }

    pub fn diverges(&self, node: Node) -> bool {
        match node {
            Node::Block(block) => self.flow.blocks[block]
                .condition()
                .is_some_and(|on| self.shape(on) != Shape::Uniform),
            Node::Loop(header) => self.divergent_loops.contains(&header),
        }
    }

    fn any_diverges(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|&node| self.diverges(node))
    }

    fn leaves_divergent_loop(&self, edge: Edge) -> bool {
        self.flow.loops_left(edge).iter().any(|header| self.divergent_loops.contains(header))
    }

    /// Whether the block's phis must be put together lane by lane.
    pub fn is_join(&self, block: BlockId) -> bool {
        self.joins.contains(&block)
    }

    pub fn reach(&self, block: BlockId) -> Reach {
        match self.flow.reach_deciders(block) {
            None => Reach::All,
            Some(deciders) if self.any_diverges(&deciders) => Reach::Some,
            Some(_) => Reach::AllOrNone,
        }
    }
}

fn address_parts(function: Function) -> HashSet<Value> {
    let mut pending: Vec<_> =
        function.instructions().into_iter().filter_map(Value::address).collect();
    let guards = function.blocks().into_iter().filter(|block| block.rare_successor().is_some());
    pending.extend(guards.filter_map(Block::condition));
    let mut parts = HashSet::new();
    while let Some(value) = pending.pop() {
        if value.is_instruction() && value.address().is_none() && parts.insert(value) {
            pending.extend(inputs(value));
        }
    }
    parts
}
