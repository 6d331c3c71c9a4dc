//! Moves long runs of pageable memory through pinned pieces. One core copies more slowly
//! than the bus does, so a run is shared among threads, each with a stream of its own.

use std::sync::Arc;

use trefoil_pipe::{Error, HostMemory, Result, Transfer};
use trefoil_winsys_cuda::{self as cuda, Context, Event, Pinned, Stream};

use crate::error::from_cuda;

const PIECE_SIZE: usize = 1 << 20;

/// The number of pieces that each thread has. One is on the bus while the host works on the other.
const PIECES: usize = 2;

const MAX_THREADS: usize = 4;

/// The shortest run that is staged here, and the least share of a thread. Shorter runs are left to
/// CUDA's own staging.
pub const SHORTEST_RUN: usize = 4 * PIECE_SIZE;

pub struct Staging {
    channels: Vec<Arc<Channel>>,
}

struct Channel {
    stream: Stream,
    memory: Pinned,
    /// For each piece, the end of the last copy that used it.
    used: Vec<Event>,
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Ok(Self {
            channels: (0..threads)
                .map(|_| Channel::new(context).map(Arc::new))
                .collect::<Result<_>>()?,
        })
    }

    /// Copies a run to the card. The copy has finished when this returns.
    pub fn write(&self, to: u64, from: &HostMemory) -> Result<()> {
        self.share(Channel::write, to, from)
    }

    /// Copies a run from the card. The copy has finished when this returns.
    pub fn read(&self, to: &HostMemory, from: u64) -> Result<()> {
        self.share(Channel::read, from, to)
    }

    fn share(
        &self,
        work: fn(&Channel, u64, &HostMemory) -> cuda::Result<()>,
        address: u64,
        host: &HostMemory,
    ) -> Result<()> {
        let size = host.len().div_ceil(self.channels.len()).next_multiple_of(SHORTEST_RUN);
        let mut shares =
            (0..host.len()).step_by(size).zip(&self.channels).map(|(offset, channel)| {
                let (channel, part) =
                    (channel.clone(), host.slice(offset, size.min(host.len() - offset)));
                move || {
                    let started = work(&channel, address + offset as u64, &part);
                    started.and(channel.stream.wait()).map_err(from_cuda)
                }
            });
        let own = shares.next();
        let threads: Vec<_> =
            shares.map(|share| trefoil_util::thread::spawn("trefoil-staging", share)).collect();
        let mut result = own.map_or(Ok(()), |share| share());
        for thread in threads {
            let thread = thread
                .map_err(|error| Error::OutOfHostMemory(format!("starting a thread: {error}")));
            let ended = thread.and_then(|thread| {
                thread.join().map_err(|_| Error::Failed("a staging thread died".into()))?
            });
            result = result.and(ended);
        }
        result
    }
}

impl Channel {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let pages = HostMemory::allocate_pages(PIECES * PIECE_SIZE)?;
        let events = (0..PIECES).map(|_| Event::new(context, false).map_err(from_cuda));
        Ok(Self {
            stream: Stream::new(context).map_err(from_cuda)?,
            memory: Pinned::new(context, pages).map_err(from_cuda)?,
            used: events.collect::<Result<_>>()?,
        })
    }

    /// The offset in the run, the piece and its event, for step `index`.
    fn step(&self, index: usize, run: &HostMemory) -> (usize, HostMemory, &Event) {
        let (offset, piece) = (index * PIECE_SIZE, index % PIECES);
        (
            offset,
            self.memory.memory().slice(piece * PIECE_SIZE, PIECE_SIZE.min(run.len() - offset)),
            &self.used[piece],
        )
    }

    fn write(&self, to: u64, from: &HostMemory) -> cuda::Result<()> {
        (0..from.len().div_ceil(PIECE_SIZE)).try_for_each(|index| {
            let (offset, piece, used) = self.step(index, from);
            used.wait()?;
            piece.copy_from(from, Transfer::linear(0, offset, piece.len()));
            self.copy(to + offset as u64, piece.address() as u64, piece.len(), used)
        })
    }

    fn read(&self, from: u64, to: &HostMemory) -> cuda::Result<()> {
        let steps = to.len().div_ceil(PIECE_SIZE);
        for index in 0..steps + PIECES {
            if let Some(earlier) = index.checked_sub(PIECES) {
                let (offset, piece, used) = self.step(earlier, to);
                used.wait()?;
                to.copy_from(&piece, Transfer::linear(offset, 0, piece.len()));
            }
            if index < steps {
                let (offset, piece, used) = self.step(index, to);
                self.copy(piece.address() as u64, from + offset as u64, piece.len(), used)?;
            }
        }
        Ok(())
    }

    fn copy(&self, to: u64, from: u64, size: usize, done: &Event) -> cuda::Result<()> {
        // SAFETY: the host's side is this channel's memory, and each share waits for its stream.
        unsafe { self.stream.copy(to, from, Transfer::linear(0, 0, size)) }?;
        self.stream.record(done)
    }
}
