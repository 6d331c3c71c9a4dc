//! The work of commands on pointers, which may lead into the [heap](super::heap) or to any memory
//! of the process.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use trefoil_pipe::{self as pipe, HostMemory, Transfer};

use super::device::drain;
use super::transfer::{self, Operand};
use super::{Allocation, Context, Haste, Mapping, Memory, Queue, Region, Users, Work};
use crate::error::Result;

/// A copy that involves another device's memory goes through the host in pieces of this size.
const PIECE_SIZE: usize = 16 << 20;

/// Bytes that the application names by a pointer.
pub(super) struct Pointee {
    /// The process's memory at the pointer. It must not be touched if there is a `holder`.
    memory: HostMemory,
    allocation: Option<Arc<Allocation>>,
    /// The domain that has the bytes, unless the host has.
    holder: Option<usize>,
    mapped: Option<Mapped>,
}

/// Bytes of a mirror that a command takes from the host's pages, as some may be mapped when it runs.
#[derive(Clone)]
struct Mapped {
    context: Arc<Context>,
    addresses: Range<usize>,
    is_written: bool,
}

impl Pointee {
    pub(super) fn new(
        context: &Arc<Context>,
        memory: HostMemory,
        is_written: bool,
    ) -> Result<Self> {
        let allocation = context.heap.find_range(memory.address(), memory.len())?;
        let addresses = memory.address()..memory.address().saturating_add(memory.len());
        let holder = allocation.as_ref().and_then(|it| it.holder(&addresses));
        let is_mapped = holder.is_none() && allocation.as_ref().is_some_and(|it| it.is_mirror());
        let mapped = is_mapped.then(|| Mapped { context: context.clone(), addresses, is_written });
        Ok(Self { memory, allocation, holder, mapped })
    }

    /// A region of the bytes as a domain's device has them, if it is to work on them itself.
    pub(super) fn operand(
        &self,
        context: &Arc<Context>,
        domain: usize,
        region: Region,
    ) -> Result<Option<Operand>> {
        let Some(allocation) = &self.allocation else { return Ok(None) };
        let device = &context.domains[domain];
        let is_for_device = match self.holder {
            Some(holder) => {
                ensure!(
                    holder == domain,
                    CL_INVALID_VALUE,
                    "{:#x} is in the memory of another device, {}",
                    self.memory.address(),
                    context.domains[holder].name()
                );
                true
            }
            // A GPU is told of SVM on the host as of any other memory there.
            None if allocation.is_svm() => device.uses_system_memory(),
            None => allocation.is_reached_by(domain, device),
        };
        let region = region.shifted(self.memory.address() - allocation.address);
        let operand = || Operand::in_domain(domain, Memory::of(context, allocation), region);
        is_for_device.then(operand).transpose()
    }

    /// Makes work hold the allocation, and count among its users.
    pub(super) fn used_by(&self, work: Option<Box<dyn Work>>) -> Option<Box<dyn Work>> {
        let Some(allocation) = self.allocation.clone() else { return work };
        let work = work?;
        let users = work.users().iter().chain([&allocation.users]).cloned().collect();
        Some(Box::new(Using { work, users, allocation, mapped: self.mapped.clone() }))
    }

    /// Copies a piece between the bytes at `offset` and the host's memory, and waits for that.
    fn exchange(
        &self,
        context: &Context,
        offset: usize,
        piece: &HostMemory,
        is_written: bool,
    ) -> Result<()> {
        let size = piece.len();
        let Some((domain, allocation)) = self.holder.zip(self.allocation.as_ref()) else {
            let own = self.memory.slice(offset, size);
            let (to, from) = if is_written { (&own, piece) } else { (piece, &own) };
            to.copy_from(from, Transfer::linear(0, 0, size));
            return Ok(());
        };
        let offset = offset + (self.memory.address() - allocation.address);
        let resource = allocation.storage.resource(domain)?;
        context.domains[domain].transfer_now(|mover| match is_written {
            true => mover.write(resource, piece, Transfer::linear(offset, 0, size)),
            false => mover.read(piece, resource, Transfer::linear(0, offset, size)),
        })
    }
}

struct Using {
    work: Box<dyn Work>,
    users: Vec<Arc<Users>>,
    allocation: Arc<Allocation>,
    mapped: Option<Mapped>,
}

impl Work for Using {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        let Some(Mapped { context: owner, addresses, is_written }) = &self.mapped else {
            return self.work.record(context);
        };
        drain(context)?;
        owner.heap.fetch(&self.allocation, addresses.clone())?;
        self.work.record(context)?;
        if *is_written {
            drain(context)?;
            owner.heap.note_written(&self.allocation, addresses.clone())?;
        }
        Ok(())
    }

    fn haste(&self) -> Haste {
        if self.mapped.is_some() { Haste::None } else { self.work.haste() }
    }

    fn bytes(&self) -> usize {
        self.work.bytes()
    }

    fn users(&self) -> &[Arc<Users>] {
        &self.users
    }
}

/// Makes work that calls `body` once the queue's earlier commands have finished.
fn on_host(body: impl Fn() -> Result<()> + Send + 'static) -> Option<Box<dyn Work>> {
    Some(Box::new(move |context: &mut dyn pipe::Context| drain(context).and_then(|()| body())))
}

/// Copies between two runs of one length.
pub fn copy(queue: &Queue, to: HostMemory, from: HostMemory) -> Result<Option<Box<dyn Work>>> {
    let (context, size) = (&queue.context, to.len());
    let (to, from) = (Pointee::new(context, to, true)?, Pointee::new(context, from, false)?);
    let [target, source] = [&to, &from].map(|side| Region::linear(side.memory.address(), size));
    ensure!(
        !target?.overlaps(source?),
        CL_MEM_COPY_OVERLAP,
        "the source and the destination overlap"
    );
    let (region, holders) = (Region::linear(0, size)?, [to.holder, from.holder]);
    let (target, source) = (to.memory.clone(), from.memory.clone());
    if holders.into_iter().flatten().any(|holder| holder != queue.domain) {
        let ends = Arc::new((to, from, context.clone()));
        let captured = ends.clone();
        let work = on_host(move || copy_in_pieces(&captured.2, &captured.0, &captured.1));
        return Ok(ends.0.used_by(ends.1.used_by(work)));
    }
    // The host is nearer than a GPU to its own memory.
    let operands = match holders == [None; 2] && !queue.device.uses_system_memory() {
        true => (None, None),
        false => (
            to.operand(context, queue.domain, region)?,
            from.operand(context, queue.domain, region)?,
        ),
    };
    let work = match operands {
        (Some(to), Some(from)) => transfer::copy(to, from)?,
        (Some(to), None) => transfer::upload(to, source, region),
        (None, Some(from)) => transfer::download(from, target, region),
        (None, None) => on_host(move || {
            target.copy_from(&source, Transfer::linear(0, 0, size));
            Ok(())
        }),
    };
    Ok(to.used_by(from.used_by(work)))
}

fn copy_in_pieces(context: &Context, to: &Pointee, from: &Pointee) -> Result<()> {
    let size = to.memory.len();
    let staging = HostMemory::allocate(size.min(PIECE_SIZE))?;
    (0..size).step_by(PIECE_SIZE).try_for_each(|offset| {
        let piece = staging.slice(0, PIECE_SIZE.min(size - offset));
        from.exchange(context, offset, &piece, false)?;
        to.exchange(context, offset, &piece, true)
    })
}

/// Fills a run with a pattern, whose length is a power of two that divides its address and size.
pub fn fill(queue: &Queue, to: HostMemory, pattern: Vec<u8>) -> Result<Option<Box<dyn Work>>> {
    let (region, memory) = (Region::linear(0, to.len())?, to.clone());
    let to = Pointee::new(&queue.context, to, true)?;
    let work = match to.operand(&queue.context, queue.domain, region)? {
        Some(operand) => transfer::fill(operand, pattern),
        None if region.is_empty() => None,
        None => on_host(move || {
            memory.fill(region.layout, region.extent, &pattern);
            Ok(())
        }),
    };
    Ok(to.used_by(work))
}

/// Maps SVM. Only a mirror needs any work for that.
pub fn map(
    queue: &Queue,
    address: usize,
    size: usize,
    flags: cl_map_flags,
) -> Result<Option<Box<dyn Work>>> {
    let found = queue.context.heap.find_range(address, size)?;
    let Some(allocation) = found.filter(|it| it.is_mirror()) else { return Ok(None) };
    let region = Region::linear(address - allocation.address, size)?;
    let operand = Operand::new(queue, Memory::of(&queue.context, &allocation), region)?;
    allocation.add_mapping(Mapping { address, region, writable: flags != CL_MAP_READ });
    Ok(transfer::map(operand, flags != CL_MAP_WRITE_INVALIDATE_REGION))
}

pub fn unmap(queue: &Queue, address: usize) -> Result<Option<Box<dyn Work>>> {
    let Some(allocation) = queue.context.heap.find(address) else { return Ok(None) };
    let Some(mapping) = allocation.remove_mapping(address) else { return Ok(None) };
    transfer::unmap(queue, Memory::of(&queue.context, &allocation), mapping)
}
