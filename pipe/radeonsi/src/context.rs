//! Records commands into batches, and submits each when it is full or flushed.

use std::sync::Arc;

use rangemap::RangeSet;
use trefoil_pipe::{
    CommandList, Compiler, Context, Error, Extent, Fence, HostMemory, Launch, Layout, Priority,
    Resource, ResourceSet, Result, Timestamp, Transfer,
};
use trefoil_winsys_amdgpu::{Engine, Heap, KeptBuffer};

use crate::batch::{Batch, Staging};
use crate::card::Card;
use crate::estimate::{Estimate, Estimator};
use crate::footprint::{Footprint, Use};
use crate::resource::AmdResource;
use crate::shape::Shape;
use crate::switches::Switch;
use crate::timeline::{AmdFence, Job, Timeline};

/// The submissions that SDMA may have before the host stages another piece.
const SDMA_DEPTH: usize = 2;

pub struct AmdContext {
    pub card: Arc<Card>,
    pub compiler: Arc<dyn Compiler>,
    pub batch: Batch,
    /// The kernels' private memory. A kernel can read it before writing it, so it never comes from
    /// another context.
    pub scratch: Arc<KeptBuffer>,
    /// The process's memory that unfinished commands will write: by a readback, or from the GPU.
    /// The host's part of a transfer runs out of turn, and must not meet either.
    pub awaiting_readback: RangeSet<usize>,
    pub shared_with_gpu: RangeSet<usize>,
    timeline: Arc<Timeline>,
    last_submission: u64,
    /// The latest of SDMA's submissions, and the latest that batches wait for.
    last_sdma: u64,
    awaited_sdma: u64,
    /// Why a batch was not submitted. Later commands would miss its results, so they fail too.
    failure: Option<Error>,
}

impl AmdContext {
    pub fn new(card: &Arc<Card>, compiler: &Arc<dyn Compiler>, priority: Priority) -> Result<Self> {
        Ok(Self {
            card: card.clone(),
            compiler: compiler.clone(),
            batch: Batch::new(card),
            scratch: KeptBuffer::new(&card.device, Heap::Vram),
            awaiting_readback: RangeSet::new(),
            shared_with_gpu: RangeSet::new(),
            timeline: Timeline::new(card, priority)?,
            last_submission: 0,
            last_sdma: 0,
            awaited_sdma: 0,
            failure: None,
        })
    }

    /// Makes sure that the batch holds what a command uses, has room for it, and waits for the
    /// transfers that it depends on.
    pub fn prepare(&mut self, uses: &[Use<'_>]) -> Result<()> {
        self.order_with_host(uses)?;
        self.await_sdma(|footprint| footprint.conflicts_with(uses))?;
        // The kernel must find room for all of a submission's buffers at once.
        let is_crowded = self.batch.size > self.card.heap_size() / 2
            && !uses.iter().all(|each| self.batch.holds(each.buffer));
        if is_crowded || self.batch.is_full() {
            self.submit()?;
        }
        uses.iter().for_each(|each| self.batch.hold(each.buffer));
        Ok(())
    }

    /// Prepares for a launch. If it may also reach a set, and any resident buffer, nothing tells which
    /// of those it uses, so it overlaps with no other command.
    pub fn prepare_launch(&mut self, uses: &[Use<'_>], set: Option<&ResourceSet>) -> Result<()> {
        let Some(set) = set else { return self.prepare(uses) };
        let buffers = set.iter().map(AmdResource::buffer);
        let mut host_ranges = buffers.clone().filter_map(|buffer| buffer.host_range());
        if !self.awaiting_readback.is_empty()
            && host_ranges.any(|range| self.awaiting_readback.overlaps(&range))
        {
            self.finish()?;
        }
        self.await_sdma(|_| true)?;
        self.prepare(uses)?;
        if self.batch.hold_set(set) {
            self.shared_with_gpu.extend(buffers.filter_map(|buffer| buffer.host_range()));
        }
        self.batch.isolate_next_command();
        Ok(())
    }

    /// Keeps a command's uses of the process's memory in order with the host's part of transfers.
    fn order_with_host(&mut self, uses: &[Use<'_>]) -> Result<()> {
        if self.is_idle() {
            self.start_afresh()?;
        }
        let host_ranges = uses.iter().filter_map(|each| each.buffer.host_range());
        if host_ranges.clone().any(|range| self.awaiting_readback.overlaps(&range)) {
            self.finish()?;
        }
        self.shared_with_gpu.extend(host_ranges);
        Ok(())
    }

    /// Makes later commands wait for the transfers whose footprint passes a test. Earlier ones are
    /// submitted, so that they need not.
    fn await_sdma(&mut self, test: impl Fn(&Footprint) -> bool) -> Result<()> {
        if self.last_sdma > self.awaited_sdma {
            let needed = self.timeline.latest(Engine::Sdma, test);
            if needed > self.awaited_sdma {
                self.submit()?;
                self.awaited_sdma = needed;
            }
        }
        Ok(())
    }

    /// Submits a job for SDMA. It waits only for the batches that its uses conflict with.
    pub fn submit_sdma(&mut self, job: Job, uses: &[Use<'_>]) -> Result<()> {
        self.order_with_host(uses)?;
        self.submit()?;
        let conflicts =
            |footprint: &Footprint| Switch::NoOverlap.is_set() || footprint.conflicts_with(uses);
        self.hand_over(job, self.timeline.latest(self.card.engine(), conflicts))?;
        self.last_sdma = self.last_submission;
        if Switch::NoOverlap.is_set() {
            self.awaited_sdma = self.last_sdma;
        }
        self.timeline.catch_up_with_sdma(SDMA_DEPTH)
    }

    /// Allocates staging memory for a piece of a transfer. Commands of later batches may use it too.
    pub fn stage_transfer(&mut self, size: usize, by_sdma: bool) -> Result<Staging> {
        if by_sdma {
            // The GPU can start on the batch while the host fills this.
            self.submit()?;
            return Staging::new(&self.card.device, Heap::Gtt, size);
        }
        if self.batch.stages_much() {
            self.submit_in_step()?;
        }
        self.batch.stage(size)
    }

    /// Makes sure that the batch has time for the next slice of some `rounds` of work, and
    /// estimates them.
    pub fn make_time(&mut self, costs: &Estimator, shape: &Shape, rounds: u64) -> Result<Estimate> {
        let estimate = costs.estimate(shape);
        if self.batch.has_time_for(estimate.time(rounds.min(estimate.rounds_at_once()))) {
            return Ok(estimate);
        }
        self.submit_in_step()?;
        Ok(costs.estimate(shape))
    }

    /// Submits the batch and waits for the one before. The GPU stays busy, while the host gets
    /// that one's staging memory back and learns from its measurements.
    pub fn submit_in_step(&mut self) -> Result<()> {
        let previous = self.last_submission;
        self.submit()?;
        self.timeline.wait(previous)
    }

    /// Waits for all commands so far.
    pub fn finish(&mut self) -> Result<()> {
        self.submit()?;
        self.timeline.wait(self.last_submission)?;
        self.start_afresh()
    }

    /// Forgets the finished commands of an idle context. It gets a new ring if the GPU was reset
    /// meanwhile, since it has lost no work.
    fn start_afresh(&mut self) -> Result<()> {
        if self.timeline.ring.is_outdated() {
            *self = Self::new(&self.card, &self.compiler, self.timeline.priority)?;
        }
        self.awaiting_readback.clear();
        self.shared_with_gpu.clear();
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        let batch = std::mem::replace(&mut self.batch, Batch::new(&self.card));
        if batch.is_empty() {
            return self.failure.clone().map_or(Ok(()), Err);
        }
        self.hand_over(batch.into_job(), self.awaited_sdma)
    }

    fn hand_over(&mut self, job: Job, after: u64) -> Result<()> {
        if self.failure.is_none() {
            match self.timeline.submit(job, after) {
                Ok(number) => self.last_submission = number,
                Err(error) => {
                    // Once the caller has heard of this, nothing may touch its memory.
                    let earlier = self.timeline.wait(self.last_submission);
                    self.failure = earlier.err().or(Some(error));
                }
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Context for AmdContext {
    fn write(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &HostMemory,
        transfer: Transfer,
    ) -> Result<()> {
        match AmdResource::texture(to) {
            Some(to) => self.write_texture(to, from, transfer),
            None => self.record_write(AmdResource::buffer(to), from, transfer),
        }
    }

    fn read(
        &mut self,
        to: &HostMemory,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()> {
        match AmdResource::texture(from) {
            Some(from) => self.read_texture(to, from, transfer),
            None => self.record_read(to, AmdResource::buffer(from), transfer),
        }
    }

    fn copy(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()> {
        self.copy_resources(to, from, transfer)
    }

    fn fill(
        &mut self,
        to: &Arc<dyn Resource>,
        layout: Layout,
        extent: Extent,
        pattern: &[u8],
    ) -> Result<()> {
        match AmdResource::texture(to) {
            Some(to) => self.fill_texture(to, layout, extent, pattern),
            None => self.record_fill(AmdResource::buffer(to), layout, extent, pattern),
        }
    }

    fn launch(&mut self, launch: Launch<'_>) -> Result<()> {
        self.launch_with_shadows(launch)
    }

    fn run(&mut self, list: &Arc<dyn CommandList>, indirect: Option<&ResourceSet>) -> Result<()> {
        self.run_list(list, indirect)
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        self.prepare(&[])?;
        self.await_sdma(|_| true)?;
        self.batch.timestamp()
    }

    fn flush(&mut self) -> Result<Arc<dyn Fence>> {
        self.submit()?;
        Ok(Arc::new(AmdFence { timeline: self.timeline.clone(), submission: self.last_submission }))
    }

    fn may_block(&self) -> bool {
        true
    }

    fn is_idle(&self) -> bool {
        self.batch.is_empty() && self.failure.is_none() && self.timeline.is_idle()
    }
}
