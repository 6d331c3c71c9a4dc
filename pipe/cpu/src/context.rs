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

/// The unit in which a long run of bytes is shared among threads.
const PIECE_SIZE: usize = 1 << 20;

pub struct CpuContext {
    pool: Arc<Pool>,
    arena: launch::Arena,
    finished: Arc<dyn Fence>,
}

impl CpuContext {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self { pool, arena: launch::Arena::default(), finished: Arc::new(Finished) }
    }

    /// Runs `work` on pieces of `0..size`. One core cannot fill the memory bus.
    fn in_pieces(
        &mut self,
        size: usize,
        work: impl Fn(usize, usize) + Send + Sync + 'static,
    ) -> Result<()> {
        let pieces = size.div_ceil(PIECE_SIZE) as u64;
        self.pool.run(Pieces { size, work }, pieces, Schedule::Shared, &mut self.arena).map(drop)
    }

    fn transfer(&mut self, to: &HostMemory, from: &HostMemory, transfer: Transfer) -> Result<()> {
        let [size @ (PIECE_SIZE..), 1, 1] = transfer.extent else {
            to.copy_from(from, transfer);
            return Ok(());
        };
        let (to, from) =
            (to.slice(transfer.to.offset, size), from.slice(transfer.from.offset, size));
        self.in_pieces(size, move |at, size| to.copy_from(&from, Transfer::linear(at, at, size)))
    }
}

struct Pieces<F> {
    size: usize,
    work: F,
}

impl<F: Fn(usize, usize) + Send + Sync> Task for Pieces<F> {
    fn run(&self, pieces: Range<u64>, _: &mut launch::Arena) -> Result<()> {
        let start = pieces.start as usize * PIECE_SIZE;
        (self.work)(start, self.size.min(pieces.end as usize * PIECE_SIZE) - start);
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
        let to = CpuResource::memory(to);
        let [size @ (PIECE_SIZE..), 1, 1] = extent else {
            to.fill(layout, extent, pattern);
            return Ok(());
        };
        let (to, pattern) = (to.slice(layout.offset, size), pattern.to_vec());
        self.in_pieces(size, move |at, size| {
            to.fill(Layout::linear(at, size), [size, 1, 1], &pattern)
        })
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
