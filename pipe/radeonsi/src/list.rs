//! Command lists, whose packets and kernel arguments are written once.
//!
//! A compute ring cannot call one indirect buffer from another, so a run copies the packets into
//! its batch, as RADV does with a secondary command buffer. It copies them in sections, between
//! which a batch may end as it does between any commands.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::{CommandList, Dispatch, Launch, LaunchList, ResourceSet, Result};
use trefoil_winsys_amdgpu::Buffer;

use crate::batch::{MAX_OVERLAPPED, Staging};
use crate::card::Card;
use crate::context::AmdContext;
use crate::dispatch::{self, MAX_GROUPS, Registers};
use crate::estimate::{BUDGET, Estimator, Probe};
use crate::footprint::Use;
use crate::image::AmdImage;
use crate::program::AmdProgram;
use crate::shape::Shape;
use crate::stream::Stream;
use crate::switches::Switch;

pub struct AmdList {
    launches: LaunchList,
    sections: Vec<Section>,
}

/// Consecutive launches of a list.
struct Section {
    launches: Range<usize>,
    recording: Option<Recording>,
}

/// A section as one command. It is measured as a whole, so it has no more launches than may overlap.
struct Recording {
    /// Its packets, with the waits that the launches' uses call for.
    overlapping: Vec<u32>,
    /// The same with a wait after each, for launches that may follow any pointer.
    serial: Vec<u32>,
    /// Its uses, each once. The flag tells whether the bytes are written.
    uses: Vec<(Arc<Buffer>, Range<usize>, bool)>,
    /// The estimator, the shape and the rounds of each launch.
    costs: Vec<(Arc<Estimator>, Shape, u64)>,
}

impl AmdList {
    pub fn record(card: &Card, launches: LaunchList) -> Result<Self> {
        let all: Vec<_> = launches.iter(None).map(|it| (it, only_dispatch(it))).collect();
        let size = all.iter().map(|(launch, _)| kernarg_size(launch)).sum();
        let mut kernargs = Staging::new(&card.device, card.argument_heap, size)?;
        let (mut sections, mut start) = (Vec::new(), 0);
        let runs = all.chunk_by(|a, b| a.1.is_some() == b.1.is_some());
        for section in runs.flat_map(|run| run.chunks(MAX_OVERLAPPED)) {
            let grids: Option<Vec<_>> = section.iter().map(|it| Some((it.0, it.1?))).collect();
            let recording = grids.map(|grids| Recording::new(card, &grids, &mut kernargs));
            sections.push(Section { launches: start..start + section.len(), recording });
            start += section.len();
        }
        Ok(Self { launches, sections })
    }
}

impl CommandList for AmdList {
    fn launches(&self) -> &LaunchList {
        &self.launches
    }
}

/// A launch's dispatch, if it is no more than that. Scratch is a context's, and so are the copies
/// for a shadow.
fn only_dispatch(launch: Launch<'_>) -> Option<Dispatch> {
    let mut dispatches = launch.dispatches(MAX_GROUPS);
    let is_plain = !Switch::NoLists.is_set()
        && !AmdProgram::kernel(&launch).uses_scratch()
        && launch.images.iter().all(|image| AmdImage::shadowed(image).is_none());
    dispatches.next().filter(|_| is_plain && dispatches.next().is_none())
}

fn kernarg_size(launch: &Launch<'_>) -> usize {
    launch.kernarg.len().next_multiple_of(MAX_ALIGNMENT)
}

impl Recording {
    /// Takes the memory for the arguments from the start of `free`.
    fn new(card: &Card, grids: &[(Launch<'_>, Dispatch)], free: &mut Staging) -> Self {
        let arguments = free.buffer.clone();
        let mut streams = [false, true].map(|is_serial| (Stream::secondary(card), is_serial));
        let mut all_uses = vec![Use::read(&arguments, 0..arguments.size())];
        let mut costs = Vec::new();
        for (launch, dispatch) in grids {
            let (kernarg, size) = (free.address, kernarg_size(launch));
            free.host.write(0, launch.kernarg);
            *free = free.slice(size, free.host.len() - size);

            let code = AmdProgram::of(launch.program).code();
            let uses = Vec::from_iter(dispatch::uses(launch).chain([code]));
            for (stream, is_serial) in &mut streams {
                stream.begin_command(&uses, *is_serial);
                Registers { stream, card }.launch(launch, kernarg, None, *dispatch, [0; 3]);
            }
            all_uses.extend(uses);
            let kernel = AmdProgram::kernel(launch);
            let round = card.groups_per_round(dispatch.group_size);
            let rounds = dispatch.group_count().div_ceil(round);
            costs.push((kernel.costs.clone(), kernel.shape_of(launch), rounds));
        }
        let key = |it: &Use<'_>| (it.buffer.address(), it.range.start, it.range.end, it.is_written);
        all_uses.sort_by_key(key);
        all_uses.dedup_by_key(|it| key(it));
        let uses = all_uses.into_iter().map(|it| (it.buffer.clone(), it.range, it.is_written));
        let [overlapping, serial] = streams.map(|(stream, _)| stream.into_words());
        Self { overlapping, serial, uses: uses.collect(), costs }
    }

    /// Estimates the launches. Gives nothing if they are too long for one submission.
    fn probes(&self) -> Option<Vec<Probe>> {
        let probe = |(estimator, shape, rounds): &(Arc<Estimator>, Shape, u64)| Probe {
            estimator: estimator.clone(),
            shape: shape.clone(),
            estimate: estimator.estimate(shape),
            rounds: *rounds,
            is_first: true,
            is_last: true,
        };
        let probes: Vec<_> = self.costs.iter().map(probe).collect();
        (Probe::total_time(&probes) <= BUDGET).then_some(probes)
    }
}

impl AmdContext {
    pub fn run_list(
        &mut self,
        list: &Arc<dyn CommandList>,
        indirect: Option<&ResourceSet>,
    ) -> Result<()> {
        let list: &dyn Any = list.as_ref();
        let list: &AmdList = list.downcast_ref().expect("the list is this driver's");
        for Section { launches, recording } in &list.sections {
            let replayed = recording.as_ref().map(|it| self.replay(it, indirect)).transpose()?;
            if replayed != Some(true) {
                let mut singly = list.launches.range(launches.clone(), indirect);
                singly.try_for_each(|launch| self.launch_with_shadows(launch))?;
            }
        }
        Ok(())
    }

    /// Adds a recording to the batch, unless it is too long. Returns whether it has.
    fn replay(&mut self, recording: &Recording, indirect: Option<&ResourceSet>) -> Result<bool> {
        let mut probes = recording.probes();
        if probes.as_ref().is_some_and(|it| !self.batch.has_time_for(Probe::total_time(it))) {
            self.submit_in_step()?;
            probes = recording.probes();
        }
        let Some(probes) = probes else { return Ok(false) };
        let uses = recording.uses.iter().map(|(buffer, range, is_written)| Use {
            buffer,
            range: range.clone(),
            is_written: *is_written,
        });
        let uses = Vec::from_iter(uses);
        self.prepare_launch(&uses, indirect)?;
        let words = if indirect.is_some() { &recording.serial } else { &recording.overlapping };
        self.batch.add_command(&uses, probes, |stream| stream.append(words)).map(|()| true)
    }
}
