//! Commands that will be one submission, and all that they need until they have run.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use trefoil_compiler::abi::MAX_ALIGNMENT;
use trefoil_pipe::{HostMemory, Result, Transfer};
use trefoil_winsys_amdgpu::{Buffer, Device, Heap};

use crate::card::Card;
use crate::stream::Stream;

/// Small data is staged in buffers of this size.
const CHUNK_SIZE: usize = 64 << 10;

const MAX_WORDS: usize = 1 << 17;
const MAX_STAGED: usize = 8 << 20;
/// The kernel resets the GPU if one submission takes too long.
const MAX_WORK_ITEMS: u64 = 1 << 27;

/// System memory that both sides reach, for as long as `buffer` is held.
#[derive(Clone)]
pub struct Staging {
    pub address: u64,
    pub host: HostMemory,
    buffer: Arc<Buffer>,
}

impl Staging {
    fn new(device: &Arc<Device>, size: usize) -> Result<Self> {
        let buffer = Buffer::new(device, Heap::Gtt, size)?;
        let host = buffer.host().expect("the host can reach its own memory");
        Ok(Self { address: buffer.address(), host, buffer })
    }

    fn slice(&self, offset: usize, size: usize) -> Self {
        let (address, host) = (self.address + offset as u64, self.host.slice(offset, size));
        Self { address, host, buffer: self.buffer.clone() }
    }
}

/// The copy that ends a read, once the GPU has staged the bytes.
pub struct Readback {
    pub to: HostMemory,
    pub from: Staging,
    pub transfer: Transfer,
}

pub struct Batch {
    device: Arc<Device>,
    pub stream: Stream,
    /// By address.
    pub buffers: FxHashMap<u64, Arc<Buffer>>,
    pub readbacks: Vec<Readback>,
    pub work_items: u64,
    /// The bytes of all buffers, and of those that are for staging.
    pub size: u64,
    staged: usize,
    /// The latest chunk, and how much of it is taken.
    chunk: Option<(Staging, usize)>,
}

impl Batch {
    pub fn new(card: &Card) -> Self {
        Self {
            device: card.device.clone(),
            stream: Stream::new(card),
            buffers: FxHashMap::default(),
            readbacks: Vec::new(),
            work_items: 0,
            size: 0,
            staged: 0,
            chunk: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stream.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.stream.len() >= MAX_WORDS || self.work_items >= MAX_WORK_ITEMS || self.stages_much()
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

    /// Bytes for this batch's commands, aligned for any type.
    pub fn stage(&mut self, size: usize) -> Result<Staging> {
        let padded = size.next_multiple_of(MAX_ALIGNMENT);
        if let Some((chunk, taken)) = &mut self.chunk
            && padded <= chunk.host.len() - *taken
        {
            *taken += padded;
            return Ok(chunk.slice(*taken - padded, size));
        }
        let chunk = Staging::new(&self.device, padded.max(CHUNK_SIZE))?;
        self.hold(&chunk.buffer);
        self.staged += chunk.host.len();
        Ok(self.chunk.insert((chunk, padded)).0.slice(0, size))
    }
}
