//! A function's control flow as nested acyclic graphs, one for each loop.
//!
//! In the graph around it, a whole loop is one node. The function must be
//! reducible, and its loops in LLVM's simplified form.

use std::collections::HashMap;

use trefoil_llvm::{Block, Function};

/// A block's place in reverse post-order.
pub type BlockId = usize;

/// A loop is named by its header.
pub type LoopId = BlockId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Block(BlockId),
    Loop(LoopId),
}

impl Node {
    /// The block that is run first.
    pub fn start(self) -> BlockId {
        match self {
            Self::Block(block) | Self::Loop(block) => block,
        }
    }
}

pub type Edge = (BlockId, BlockId);

pub struct Flow {
    pub blocks: Vec<Block>,
    ids: HashMap<Block, BlockId>,
    /// Each block's successors, without repeats.
    pub successors: Vec<Vec<BlockId>>,
    pub predecessors: Vec<Vec<BlockId>>,
    /// The innermost loop of each block.
    innermost: Vec<Option<LoopId>>,
    /// The loop around each loop.
    outer: HashMap<LoopId, Option<LoopId>>,
    exits: HashMap<LoopId, Vec<Edge>>,
    /// The nodes of each loop's graph and of the outermost one, in order.
    graphs: HashMap<Option<LoopId>, Vec<Node>>,
    /// For each block, the nearest node that dominates its [`Flow::entered_node`] in that node's graph.
    parents: Vec<Option<Node>>,
    children: HashMap<Node, Vec<Node>>,
}

/// Where the lanes that follow an edge end up, for [`Flow::deciders`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Arrives,
    ArrivesBy(Edge),
    Misses,
    DecidedAt(Node),
}

impl Flow {
    pub fn new(function: Function) -> Self {
        let blocks = function.reverse_post_order();
        let ids: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        let mut successors = Vec::new();
        for (from, block) in blocks.iter().enumerate() {
            let mut targets: Vec<BlockId> = block.successors().iter().map(|to| ids[to]).collect();
            targets.sort_unstable();
            targets.dedup();
            targets.iter().for_each(|&to| predecessors[to].push(from));
            successors.push(targets);
        }
        let mut flow = Self {
            innermost: vec![None; blocks.len()],
            parents: vec![None; blocks.len()],
            blocks,
            ids,
            successors,
            predecessors,
            outer: HashMap::new(),
            exits: HashMap::new(),
            graphs: HashMap::new(),
            children: HashMap::new(),
        };
        flow.find_loops();
        flow.build_graphs();
        flow
    }

    /// Whether the only way to a block is a branch that was said to be seldom taken.
    pub fn is_rare(&self, block: BlockId) -> bool {
        let [from] = self.predecessors[block][..] else { return false };
        self.blocks[from].rare_successor() == Some(self.blocks[block])
    }

    /// Finds the loops. Outer headers come first, so an inner loop claims its blocks last.
    fn find_loops(&mut self) {
        for header in 0..self.blocks.len() {
            let mut pending: Vec<_> =
                self.predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            if pending.is_empty() {
                continue;
            }
            self.outer.insert(header, self.innermost[header].replace(header));
            self.exits.insert(header, Vec::new());
            while let Some(block) = pending.pop() {
                if self.innermost[block].replace(header) != Some(header) {
                    pending.extend(&self.predecessors[block]);
                }
            }
        }
        for from in 0..self.blocks.len() {
            for to in self.successors[from].clone() {
                for left in self.loops_left((from, to)) {
                    self.exits.entry(left).or_default().push((from, to));
                }
            }
        }
    }

    fn build_graphs(&mut self) {
        let mut dominators = vec![0; self.blocks.len()];
        for block in 0..self.blocks.len() {
            let node = self.entered_node(block);
            let graph = self.graph_of(node);
            self.graphs.entry(graph).or_default().push(node);
            if node == Node::Loop(block) {
                self.graphs.insert(Some(block), vec![Node::Block(block)]);
            }

            // Back edges do not matter to dominance in a reducible graph.
            let earlier = self.predecessors[block].iter().copied().filter(|&from| from < block);
            let common = |mut a: BlockId, mut b: BlockId| {
                while a != b {
                    if a > b { a = dominators[a] } else { b = dominators[b] }
                }
                a
            };
            if let Some(dominator) = earlier.reduce(common) {
                dominators[block] = dominator;
                let inner =
                    self.loops_around(dominator).take_while(|&around| Some(around) != graph);
                let parent = inner.last().map_or(Node::Block(dominator), Node::Loop);
                self.parents[block] = Some(parent);
                self.children.entry(parent).or_default().push(node);
            }
        }
    }

    pub fn id(&self, block: Block) -> BlockId {
        self.ids[&block]
    }

    pub fn loops(&self) -> impl Iterator<Item = LoopId> {
        (0..self.blocks.len()).filter(|&block| self.innermost[block] == Some(block))
    }

    pub fn has_loops(&self) -> bool {
        !self.outer.is_empty()
    }

    /// The node that a forward edge to `block` enters.
    pub fn entered_node(&self, block: BlockId) -> Node {
        if self.innermost[block] == Some(block) { Node::Loop(block) } else { Node::Block(block) }
    }

    fn graph_of(&self, node: Node) -> Option<LoopId> {
        match node {
            Node::Block(block) => self.innermost[block],
            Node::Loop(header) => self.outer[&header],
        }
    }

    /// The loops that contain a block, from the innermost outwards.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |header| self.outer[header])
    }

    pub fn loops_left(&self, (from, to): Edge) -> Vec<LoopId> {
        self.loops_around(from)
            .take_while(|&left| self.loops_around(to).all(|kept| kept != left))
            .collect()
    }

    /// The nodes that `node` immediately dominates in its graph, in order.
    pub fn children(&self, node: Node) -> &[Node] {
        self.children.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The blocks of `node` and of all that it dominates in its graph.
    pub fn subtree(&self, node: Node) -> Vec<BlockId> {
        let (mut blocks, mut pending) = (Vec::new(), vec![node]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Block(block) => blocks.push(block),
                Node::Loop(header) => pending.push(Node::Block(header)),
            }
            pending.extend(self.children(node));
        }
        blocks
    }

    /// The nodes that decide which of its parent's lanes reach `block`, or `None` if all do.
    pub fn reach_deciders(&self, block: BlockId) -> Option<Vec<Node>> {
        let deciders = self.deciders_before(block, |_| Some(Fate::Arrives), Some(Fate::Misses));
        (!deciders.is_empty()).then_some(deciders)
    }

    /// The nodes that decide by which edge a lane reaches `block`.
    pub fn edge_deciders(&self, block: BlockId) -> Vec<Node> {
        self.deciders_before(block, |edge| Some(Fate::ArrivesBy(edge)), None)
    }

    /// The nodes that decide whether a lane goes round a loop again, or where it leaves.
    pub fn exit_deciders(&self, header: LoopId) -> Vec<Node> {
        self.deciders(&self.graphs[&Some(header)], |edge| Some(Fate::ArrivesBy(edge)), None)
    }

    fn deciders_before(
        &self,
        block: BlockId,
        arrival: impl Fn(Edge) -> Option<Fate>,
        miss: Option<Fate>,
    ) -> Vec<Node> {
        let Some(parent) = self.parents[block] else { return Vec::new() };
        let nodes = &self.graphs[&self.graph_of(parent)];
        let place = |block| nodes.partition_point(|node| node.start() < block);
        let between = &nodes[place(parent.start())..place(block)];
        self.deciders(between, |edge| if edge.1 == block { arrival(edge) } else { miss }, miss)
    }

    /// Walks `nodes` backwards and returns those whose edges lead to different fates.
    /// `outside` gives the fate of an edge that leaves them; `None` is one that does not count.
    fn deciders(
        &self,
        nodes: &[Node],
        outside: impl Fn(Edge) -> Option<Fate>,
        dead_end: Option<Fate>,
    ) -> Vec<Node> {
        let mut fates: HashMap<BlockId, Option<Fate>> = HashMap::new();
        let mut deciders = Vec::new();
        for &node in nodes.iter().rev() {
            let edges = match node {
                Node::Block(from) => self.successors[from].iter().map(|&to| (from, to)).collect(),
                Node::Loop(header) => self.exits[&header].clone(),
            };
            let mut ends = edges
                .into_iter()
                .filter_map(|edge| fates.get(&edge.1).copied().unwrap_or_else(|| outside(edge)));
            let mut fate = ends.next().or(dead_end);
            if ends.any(|other| Some(other) != fate) {
                deciders.push(node);
                fate = Some(Fate::DecidedAt(node));
            }
            fates.insert(node.start(), fate);
        }
        deciders
    }
}
