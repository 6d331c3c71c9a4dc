//! Commands, each run to its end when it is given.

use std::ops::Range;
use std::sync::Arc;

use trefoil_pipe::{
    Context, Extent, Fence, HostMemory, Launch, Layout, Resource, Result, Timestamp, Transfer,
};
use trefoil_util::clock;

use crate::launch;
use crate::pool::{Pool, Schedule, Task};
use crate::screen::CpuResource;

/// The unit in which many bytes are shared among threads. It takes about as long as waking one.
const PIECE_SIZE: usize = 512 << 10;

pub struct CpuContext {
    pool: Arc<Pool>,
    arena: launch::Arena,
    finished: Arc<dyn Fence>,
}

impl CpuContext {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self { pool, arena: launch::Arena::default(), finished: Arc::new(Finished) }
    }

    /// Runs `work` on pieces of a box, each given by its start and its extent. One core cannot
    /// fill the memory bus.
    fn in_pieces(
        &mut self,
        extent: Extent,
        work: impl Fn(Extent, Extent) + Send + Sync + 'static,
    ) -> Result<()> {
        if extent.iter().product::<usize>() <= PIECE_SIZE {
            work([0; 3], extent);
            return Ok(());
        }
        let dimension = extent.iter().rposition(|&size| size > 1).unwrap_or(0);
        let step = PIECE_SIZE.div_ceil(extent[..dimension].iter().product());
        let count = extent[dimension].div_ceil(step) as u64;
        let pieces = Pieces { extent, dimension, step, work };
        self.pool.run(pieces, count, Schedule::Shared, &mut self.arena).map(drop)
    }

    fn transfer(&mut self, to: &HostMemory, from: &HostMemory, transfer: Transfer) -> Result<()> {
        let (to, from) = (to.clone(), from.clone());
        self.in_pieces(transfer.extent, move |start, extent| {
            let [target, source] = [transfer.to, transfer.from].map(|it| moved(it, start));
            to.copy_from(&from, Transfer { to: target, from: source, extent })
        })
    }
}

fn moved(layout: Layout, [byte, row, slice]: Extent) -> Layout {
    let offset = layout.offset + byte + row * layout.row_pitch + slice * layout.slice_pitch;
    Layout { offset, ..layout }
}

/// A box that is cut across one dimension, at every `step`.
struct Pieces<F> {
    extent: Extent,
    dimension: usize,
    step: usize,
    work: F,
}

impl<F: Fn(Extent, Extent) + Send + Sync> Task for Pieces<F> {
    fn run(&self, pieces: Range<u64>, _: &mut launch::Arena) -> Result<()> {
        let (mut start, mut extent, at) = ([0; 3], self.extent, self.dimension);
        start[at] = pieces.start as usize * self.step;
        extent[at] = extent[at].min(pieces.end as usize * self.step) - start[at];
        (self.work)(start, extent);
        Ok(())
    }
}

impl Context for CpuContext {
    fn write(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &HostMemory,
        transfer: Transfer,
    ) -> Result<()> {
        self.transfer(CpuResource::memory(to), from, transfer)
    }

    fn read(
        &mut self,
        to: &HostMemory,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()> {
        self.transfer(to, CpuResource::memory(from), transfer)
    }

    fn copy(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()> {
        self.transfer(CpuResource::memory(to), CpuResource::memory(from), transfer)
    }

    fn fill(
        &mut self,
        to: &Arc<dyn Resource>,
        layout: Layout,
        extent: Extent,
        pattern: &[u8],
    ) -> Result<()> {
        let (to, pattern) = (CpuResource::memory(to).clone(), pattern.to_vec());
        self.in_pieces(extent, move |start, extent| to.fill(moved(layout, start), extent, &pattern))
    }

    fn launch(&mut self, launch: Launch<'_>) -> Result<()> {
        // A launch that fails drops the arena, with whatever it has left there.
        let mut arena = std::mem::take(&mut self.arena);
        launch::run(launch, &self.pool, &mut arena)?;
        self.arena = arena;
        Ok(())
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        Ok(Box::new(Instant(clock::now())))
    }

    fn flush(&mut self) -> Result<Arc<dyn Fence>> {
        Ok(self.finished.clone())
    }

    fn is_idle(&self) -> bool {
        true
    }
}

struct Finished;

impl Fence for Finished {
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

struct Instant(u64);

impl Timestamp for Instant {
    fn nanoseconds(&self) -> u64 {
        self.0
    }
}
