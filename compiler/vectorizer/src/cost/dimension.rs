//! Chooses the vectorization dimension: the one of the grid that lanes run along.

use trefoil_abi::Extent;
use trefoil_llvm::{Opcode, Value};
use trefoil_passes::analysis::flow::Node;
use trefoil_passes::{Context, spir};

use super::pressure::weight;
use super::{CostModel, ROUNDS, budget, hottest, shared_accesses};
use crate::analysis::{Analysis, Shape};
use crate::work_item::WorkItem;

#[derive(Clone, Copy, Default)]
pub struct Choice {
    pub dimension: usize,
    /// Whether, even so, each lane reaches a cache line of its own that the next rows use again.
    pub walks_columns: bool,
    /// Whether the kernel has no loop, and all its accesses move along a row.
    pub walks_rows: bool,
}

/// The dimensions in which rows are long enough for gangs of up to `width` lanes.
pub fn long_ones(rows: [Extent; 3], width: u32) -> [bool; 3] {
    let mut long = rows.map(|row| row.most() > width / 4 || row.multiple() >= NARROWEST);
    // Dimension 2 often holds a pixel's few channels, and the next gang is then a row away.
    long[2] &= rows[2].most() > width / 2 || !long[0] && !long[1];
    long
}

/// The fewest lanes that are faster than scalar code.
pub const NARROWEST: u32 = 4;

fn analyse_along(dimension: usize, item: WorkItem, width: u32, cx: &Context<'_>) -> Analysis {
    let interchange = || (dimension != 0).then(|| item.interchange(dimension));
    interchange();
    let analysis = Analysis::of_work_item(item, width, cx);
    interchange();
    analysis
}

impl CostModel<'_> {
    /// How many rows a gang should run at once. Several pay if most of the vectors that its loops
    /// load are the same for all rows, and if their sums leave room for two registers of lanes.
    /// Where the launch `is_narrow`, with rows of one register, twice as many take that room.
    /// Best of all is a `whole_group`'s, as it needs no barriers.
    pub fn rows_in_lockstep(
        &self,
        item: WorkItem,
        width: u32,
        is_narrow: bool,
        whole_group: Option<u32>,
        cx: &Context<'_>,
    ) -> u32 {
        const ROWS: u32 = 4;
        if item.function.size() > budget::OCCASIONAL_COPY {
            return 1;
        }
        let [along, down] = [0, 1].map(|dimension| analyse_along(dimension, item, width, cx));
        let (flow, hot) = (&along.flow, hottest(&along.flow));
        let loops = |load: Value| flow.loops_around(flow.id(load.block()));
        let keeps_step = |load| loops(load).all(|header| !down.diverges(Node::Loop(header)));
        let is_same =
            |analysis: &Analysis, load: Value| analysis.shape(load.operand(0)) == Shape::Uniform;
        let vectors =
            hot.iter().copied().filter(|&each| each.is(Opcode::Load) && !is_same(&along, each));
        let (shared, own): (Vec<_>, Vec<_>) =
            vectors.partition(|&load| is_same(&down, load) && keeps_step(load));
        let sums: u32 =
            hot.iter().filter(|each| each.is(Opcode::Phi)).map(|&phi| weight(&along, phi)).sum();
        let fits = |rows: &u32| 2 * rows * sums <= self.processor.vector_registers();
        // A short loop over a tile has been unrolled.
        let is_repeated = shared.iter().any(|&load| loops(load).next().is_some());
        let is_unrolled = whole_group.is_some_and(|rows| shared.len() >= ROUNDS && fits(&rows));
        match shared.len() > own.len() && (is_repeated || is_unrolled) && fits(&ROWS) {
            true => whole_group.filter(fits).unwrap_or(ROWS << u32::from(is_narrow)),
            false => 1,
        }
    }

    /// Whether a kernel mostly picks elements of its vectors by indices of its own. One instruction
    /// does that for a whole vector, but not once it has been split among registers of lanes.
    pub fn mostly_permutes(&self, item: WorkItem, width: u32, cx: &Context<'_>) -> bool {
        /// Those that find an index, pick the element and put it in its place, and as many again.
        const INSTRUCTIONS_FOR_EACH: usize = 8;
        let picks = |it: &Value| it.is(Opcode::ExtractElement) && !it.operand(1).is_constant();
        if !item.function.instructions().iter().any(picks) {
            return false;
        }
        let analysis = Analysis::of_work_item(item, width, cx);
        let hot = hottest(&analysis.flow);
        let varies = |it: &&Value| picks(it) && analysis.shape(it.operand(1)) == Shape::Varying;
        hot.iter().filter(varies).count() * INSTRUCTIONS_FOR_EACH >= hot.len()
    }

    /// Whether a kernel does little but short, componentwise arithmetic on vectors that fill a
    /// register by themselves.
    pub fn fills_registers(&self, analysis: &Analysis) -> bool {
        let varying =
            hottest(&analysis.flow).into_iter().filter(|&it| analysis.shape(it) == Shape::Varying);
        let (vectors, scalars): (Vec<_>, Vec<_>) =
            varying.partition(|&it| analysis.has_varying_vectors(it));
        !analysis.flow.has_loops()
            && scalars.len() <= vectors.len()
            && vectors.iter().all(|&it| self.is_alike_at_any_width(it))
            && analysis.componentwise_size() >= Some(self.processor.vector_bytes().into())
    }

    /// Whether lanes along one of the `long` dimensions would mostly do their work side by side.
    pub fn suits_lanes(
        &self,
        item: WorkItem,
        width: u32,
        long: [bool; 3],
        cx: &Context<'_>,
    ) -> bool {
        (0..3).filter(|&dimension| long[dimension]).any(|dimension| {
            let analysis = analyse_along(dimension, item, width, cx);
            let hot = hottest(&analysis.flow);
            // Vectors of half a register or more gain less from lanes than transposing them costs.
            let is_wide_gather = |&load: &Value| {
                load.is(Opcode::Load)
                    && analysis.goes_lane_by_lane(load)
                    && load.ty().lanes() >= (width / 2).max(2)
            };
            !self.is_mostly_lane_by_lane(&analysis, &hot) && !hot.iter().any(is_wide_gather)
        })
    }
}

/// Of the `long` ones, that in which the fewest accesses go lane by lane.
pub fn choose(
    item: WorkItem,
    width: u32,
    long: [bool; 3],
    model: CostModel<'_>,
    cx: &Context<'_>,
) -> Choice {
    let along =
        |dimension| item.varies_along(dimension).then(|| analyse_along(dimension, item, width, cx));
    let (y, z) = (along(1), along(2));
    if y.is_none() && z.is_none() {
        return Choice::default();
    }
    let x = Analysis::of_work_item(item, width, cx);
    let mut best = (0, &x);
    for (dimension, other) in [(1, &y), (2, &z)] {
        let Some(other) = other.as_ref().filter(|_| long[dimension]) else { continue };
        // Rows are mostly longest along dimension 0, so another must be clearly better.
        let is_cheaper = 2 * cost(other) < cost(best.1) && !has_short_rows(other, &x);
        if is_cheaper || !long[best.0] || dimension == 1 && has_short_rows(&x, other) {
            best = (dimension, other);
        }
    }
    let (dimension, along) = best;
    let down = if dimension == 1 { Some(&x) } else { y.as_ref() };
    let line_size = model.costs().cache_line_size;
    let walks_columns = down.is_some_and(|down| walks_columns(along, down, line_size));
    Choice { dimension, walks_columns, walks_rows: !along.flow.has_loops() && cost(along) == 0 }
}

fn walks_columns(along: &Analysis, down: &Analysis, line_size: u64) -> bool {
    shared_accesses(&along.flow).any(|(access, times)| {
        let Some(address) = access.address() else { return false };
        // A single element that all rows share, as in an outer product, stays in the cache anyway.
        let is_single = times == 1 && down.probable_stride(address) == Some(0);
        along.probable_stride(address).is_none_or(|stride| stride.unsigned_abs() >= line_size)
            && !down.goes_lane_by_lane(access)
            && !is_single
    })
}

fn cost(analysis: &Analysis) -> usize {
    let accesses = shared_accesses(&analysis.flow);
    accesses.filter(|&(access, _)| analysis.goes_lane_by_lane(access)).map(|(_, times)| times).sum()
}

/// If the next row writes only a few elements further on, a row has no more work-items than that.
fn has_short_rows(along: &Analysis, down: &Analysis) -> bool {
    let stores = shared_accesses(&along.flow).filter(|(store, _)| store.is(Opcode::Store));
    stores.map(|(store, _)| store.operand(1)).any(|address| {
        let steps = along.probable_stride(address).zip(down.probable_stride(address));
        address.ty().address_space() == Some(spir::GLOBAL)
            && steps
                .is_some_and(|(along, down)| along > 0 && (2 * along..=4 * along).contains(&down))
    })
}
