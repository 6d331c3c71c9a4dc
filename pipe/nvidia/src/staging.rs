//! Moves long runs of pageable memory through pinned pieces, so that the bus and the
//! host's own copying work at the same time.

use std::sync::Arc;

use trefoil_pipe::{HostMemory, Result, Transfer};
use trefoil_winsys_cuda::{Context, Event, Pinned, Rows, Stream};

const PIECE_SIZE: usize = 1 << 20;
const PIECES: usize = 4;

/// A shorter run is left to the driver's own staging.
pub const SHORTEST_RUN: usize = 2 * PIECE_SIZE;

pub struct Staging {
    memory: Pinned,
    /// For each piece, the end of the last copy that used it.
    used: Vec<Event>,
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            memory: Pinned::new(context, HostMemory::allocate_pages(PIECES * PIECE_SIZE)?)?,
            used: (0..PIECES).map(|_| Event::new(context, false)).collect::<Result<_>>()?,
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

    pub fn write(&self, stream: &Stream, to: u64, from: &HostMemory) -> Result<()> {
        // An earlier kernel may be writing `from`, if that is shared memory.
        stream.wait()?;
        (0..from.len().div_ceil(PIECE_SIZE)).try_for_each(|index| {
            let (offset, piece, used) = self.step(index, from);
            used.wait()?;
            piece.copy_from(from, Transfer::linear(0, offset, piece.len()));
            copy(stream, to + offset as u64, piece.address() as u64, piece.len(), used)
        })
    }

    pub fn read(&self, stream: &Stream, to: &HostMemory, from: u64) -> Result<()> {
        let steps = to.len().div_ceil(PIECE_SIZE);
        for index in 0..steps + PIECES {
            if let Some(earlier) = index.checked_sub(PIECES) {
                let (offset, piece, used) = self.step(earlier, to);
                used.wait()?;
                to.copy_from(&piece, Transfer::linear(offset, 0, piece.len()));
            }
            if index < steps {
                let (offset, piece, used) = self.step(index, to);
                copy(stream, piece.address() as u64, from + offset as u64, piece.len(), used)?;
            }
        }
        Ok(())
    }
}

fn copy(stream: &Stream, to: u64, from: u64, size: usize, done: &Event) -> Result<()> {
    let [to, from] = [to, from].map(|address| Rows { address, pitch: size });
    // SAFETY: the host's side is staging memory, which outlives its context's work.
    unsafe { stream.copy(to, from, size, 1) }?;
    stream.record(done)
}
