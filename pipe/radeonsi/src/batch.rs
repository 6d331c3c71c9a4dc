//! Commands that will be one submission, and all that they need until they have run.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::{HostMemory, ResourceSet, Result, Timestamp, Transfer};
use trefoil_winsys_amdgpu::{Buffer, Device, Heap};

use crate::card::Card;
use crate::clock::Timestamps;
use crate::error::from_winsys;
use crate::estimate::{BUDGET, Probe};
use crate::footprint::{Footprint, Use};
use crate::resource::AmdResource;
use crate::stream::Stream;
use crate::timeline::Job;

/// Small data is staged in buffers of this size.
const STAGING_SIZE: usize = 64 << 10;

const MAX_WORDS: usize = 1 << 17;
const MAX_STAGED: usize = 8 << 20;
/// A command's measurement includes those that it overlaps with, so only this many do.
pub const MAX_OVERLAPPED: usize = 16;

/// Memory that both sides reach, for as long as `buffer` is held.
#[derive(Clone)]
pub struct Staging {
    pub address: u64,
    pub host: HostMemory,
    pub buffer: Arc<Buffer>,
}

impl Staging {
    pub fn new(device: &Arc<Device>, heap: Heap, size: usize) -> Result<Self> {
        let buffer = Buffer::new(device, heap, size).map_err(from_winsys)?;
        let host = buffer.host().expect("the host can reach the heap");
        Ok(Self { address: buffer.address(), host, buffer })
    }

    /// Where it starts in its buffer.
    pub fn offset(&self) -> usize {
        (self.address - self.buffer.address()) as usize
    }

    pub fn slice(&self, offset: usize, size: usize) -> Self {
        let (address, host) = (self.address + offset as u64, self.host.slice(offset, size));
        Self { address, host, buffer: self.buffer.clone() }
    }
}

/// The GPU's clock at a point in a batch. It is valid once that has run.
#[derive(Clone)]
pub struct ClockReading {
    card: Arc<Card>,
    ticks: Staging,
}

impl ClockReading {
    pub fn nanoseconds(&self) -> u64 {
        let mut bytes = [0; 8];
        self.ticks.host.read(0, &mut bytes);
        self.card.nanoseconds(u64::from_le_bytes(bytes))
    }
}

pub struct Measurement {
    probe: Probe,
    start: Start,
    end: ClockReading,
}

/// A time before which a command cannot have started.
#[derive(Clone)]
struct Start {
    /// It is taken when the commands before have ended, which is late if those overlap with this one.
    reading: ClockReading,
    /// The seconds that they are estimated to take, if so.
    lead: f32,
}

impl Measurement {
    /// Tells the estimator the time that was measured. The batch must have run.
    pub fn report(self) {
        let nanoseconds = self.end.nanoseconds().saturating_sub(self.start.reading.nanoseconds());
        self.probe.report(nanoseconds as f32 * 1e-9 + self.start.lead);
    }
}

/// The commands since the last wait. None has a start of its own, as they may all run at once.
#[derive(Default)]
struct Overlap {
    /// The start of the first that is measured.
    start: Option<Start>,
    measured: usize,
    /// The seconds that they are estimated to take.
    time: f32,
}

/// The copy that ends a read, once the GPU has staged the bytes.
pub struct Readback {
    pub to: HostMemory,
    pub from: Staging,
    pub transfer: Transfer,
}

pub struct Batch {
    card: Arc<Card>,
    stream: Stream,
    /// The buffers that its commands use, by their addresses.
    buffers: FxHashMap<u64, Arc<Buffer>>,
    /// The latest set whose buffers are all among those.
    set: Option<ResourceSet>,
    /// Whether the next command must overlap with no other.
    isolates: bool,
    pub readbacks: Vec<Readback>,
    footprint: Footprint,
    measurements: Vec<Measurement>,
    timestamps: Option<Timestamps>,
    /// The seconds that its commands are estimated to take.
    time: f32,
    overlap: Overlap,
    /// The end of the latest command, if that is read.
    last_end: Option<ClockReading>,
    /// The total size of `buffers`.
    pub size: u64,
    /// The total size of the staging buffers among them.
    staged: usize,
    /// For each heap the latest staging buffer, and how many of its bytes are taken.
    staging: BTreeMap<Heap, (Staging, usize)>,
}

impl Batch {
    pub fn new(card: &Arc<Card>) -> Self {
        Self {
            card: card.clone(),
            stream: Stream::new(card),
            buffers: FxHashMap::default(),
            set: None,
            isolates: false,
            readbacks: Vec::new(),
            footprint: Footprint::default(),
            measurements: Vec::new(),
            timestamps: None,
            time: 0.0,
            overlap: Overlap::default(),
            last_end: None,
            size: 0,
            staged: 0,
            staging: BTreeMap::new(),
        }
    }

    pub fn into_job(self) -> Job {
        let Self { card, stream, buffers, footprint, readbacks, measurements, timestamps, .. } =
            self;
        let (engine, words, buffers) =
            (card.engine(), stream.finish(), buffers.into_values().collect());
        Job { engine, words, buffers, footprint, readbacks, measurements, timestamps }
    }

    pub fn is_empty(&self) -> bool {
        self.stream.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.stream.len() >= MAX_WORDS || self.staged >= 2 * MAX_STAGED
    }

    /// Whether work of so many seconds fits in the budget. An empty batch has time for anything.
    pub fn has_time_for(&self, time: f32) -> bool {
        self.time == 0.0 || self.time + time <= BUDGET
    }

    /// Adds a command, whose packets `record` writes. It counts the time of its parts, and measures
    /// those for which that is worthwhile. Each is taken to last as long as the whole.
    pub fn add_command(
        &mut self,
        uses: &[Use<'_>],
        probes: impl AsRef<[Probe]> + IntoIterator<Item = Probe>,
        record: impl FnOnce(&mut Stream),
    ) -> Result<()> {
        let time = Probe::total_time(probes.as_ref());
        let measured = probes.as_ref().iter().filter(|it| it.is_worth_measuring()).count();
        if self.overlap.measured + measured > MAX_OVERLAPPED {
            self.stream.wait();
        }
        let is_barrier = std::mem::take(&mut self.isolates);
        self.footprint.is_barrier |= is_barrier;
        if self.stream.begin_command(uses, is_barrier) {
            self.overlap = Overlap::default();
        }
        if self.card.uses_sdma {
            self.footprint.add(uses);
        }
        if measured > 0 {
            let start = self.start_of_overlap()?;
            // Nothing may fail once the command is in the stream.
            let ticks = self.stage_ticks()?;
            record(&mut self.stream);
            let end = self.read_clock_into(ticks);
            for probe in probes.into_iter().filter(Probe::is_worth_measuring) {
                let (start, end) = (start.clone(), end.clone());
                self.measurements.push(Measurement { probe, start, end });
            }
            (self.last_end, self.overlap.measured) = (Some(end), self.overlap.measured + measured);
        } else {
            record(&mut self.stream);
            self.last_end = None;
        }
        self.time += time;
        self.overlap.time += time;
        Ok(())
    }

    fn start_of_overlap(&mut self) -> Result<Start> {
        if let Some(start) = &self.overlap.start {
            return Ok(start.clone());
        }
        let reading = match self.last_end.take() {
            Some(reading) => reading,
            None => self.stage_ticks().map(|ticks| self.read_clock_into(ticks))?,
        };
        Ok(self.overlap.start.insert(Start { reading, lead: self.overlap.time }).clone())
    }

    /// Notes when all commands so far have finished. Later ones start after that.
    pub fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        let ticks = self.stage_ticks()?;
        self.stream.wait();
        let reading = self.read_clock_into(ticks);
        (self.last_end, self.footprint.is_barrier) = (Some(reading.clone()), true);
        let first = || Timestamps::starting_with(reading.clone());
        Ok(self.timestamps.get_or_insert_with(first).add(reading))
    }

    fn stage_ticks(&mut self) -> Result<Staging> {
        self.stage(Stream::timestamp_size(&self.card))
    }

    fn read_clock_into(&mut self, ticks: Staging) -> ClockReading {
        self.stream.timestamp(ticks.address);
        ClockReading { card: self.card.clone(), ticks }
    }

    pub fn stages_much(&self) -> bool {
        self.staged >= MAX_STAGED
    }

    pub fn holds(&self, buffer: &Buffer) -> bool {
        self.buffers.contains_key(&buffer.address())
    }

    pub fn hold(&mut self, buffer: &Arc<Buffer>) {
        self.buffers.entry(buffer.address()).or_insert_with(|| {
            self.size += buffer.size() as u64;
            buffer.clone()
        });
    }

    /// Holds all of a set. Returns whether the set is new to the batch.
    pub fn hold_set(&mut self, set: &ResourceSet) -> bool {
        let is_new = !self.set.replace(set.clone()).is_some_and(|last| Arc::ptr_eq(&last, set));
        if is_new {
            set.iter().for_each(|resource| self.hold(AmdResource::buffer(resource)));
        }
        is_new
    }

    pub fn isolate_next_command(&mut self) {
        self.isolates = true;
    }

    /// Allocates staging memory for this batch's commands, aligned for any type.
    pub fn stage(&mut self, size: usize) -> Result<Staging> {
        self.stage_in(Heap::Gtt, size)
    }

    /// The same for a kernel's arguments, which the host must not read back.
    pub fn stage_arguments(&mut self, size: usize) -> Result<Staging> {
        self.stage_in(self.card.argument_heap, size)
    }

    fn stage_in(&mut self, heap: Heap, size: usize) -> Result<Staging> {
        let padded = size.next_multiple_of(MAX_ALIGNMENT);
        if let Some((staging, taken)) = self.staging.get_mut(&heap)
            && padded <= staging.host.len() - *taken
        {
            *taken += padded;
            return Ok(staging.slice(*taken - padded, size));
        }
        let staging = Staging::new(&self.card.device, heap, padded.max(STAGING_SIZE))?;
        self.hold(&staging.buffer);
        self.staged += staging.host.len();
        let first = staging.slice(0, size);
        self.staging.insert(heap, (staging, padded));
        Ok(first)
    }
}
