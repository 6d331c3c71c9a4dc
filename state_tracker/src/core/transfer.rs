//! The work of commands that move bytes: read, write, copy, fill, map and migrate.

use std::sync::Arc;

use opencl_sys::*;
use trefoil_pipe::{self as pipe, HostMemory, Resource, Transfer};

use super::device::drain;
use super::pointers::Pointee;
use super::{Access, Haste, Mapping, Memory, Queue, Region, Work};
use crate::error::Result;

/// A driver can copy this many bytes of a write aside, and need not wait for earlier commands.
const LONGEST_BRIEF_WRITE: usize = 64 << 10;

/// A region of a memory object, as a queue's device will use it.
#[derive(Clone)]
pub struct Operand {
    memory: Arc<Memory>,
    domain: usize,
    resource: Arc<dyn Resource>,
    /// The region, counted from the start of the storage and not of the object.
    region: Region,
}

impl Operand {
    /// Checks the object and the region, and gives the object memory on the device.
    pub fn new(queue: &Queue, memory: Arc<Memory>, region: Region) -> Result<Self> {
        queue.context.check_owns(&memory)?;
        memory.check_holds(region)?;
        if let super::MemoryKind::Image(image) = memory.kind {
            image.check_usable_on(&queue.device)?;
        }
        Self::in_domain(queue.domain, memory, region)
    }

    pub(super) fn in_domain(domain: usize, memory: Arc<Memory>, region: Region) -> Result<Self> {
        let resource = memory.storage.resource(domain)?.clone();
        Ok(Self { region: region.shifted(memory.offset), memory, domain, resource })
    }

    pub fn whole(queue: &Queue, memory: Arc<Memory>) -> Result<Self> {
        let region = memory.whole()?;
        Self::new(queue, memory, region)
    }

    pub fn resource_use(&self, is_written: bool) -> pipe::ResourceUse {
        pipe::ResourceUse { resource: self.resource.clone(), range: self.region.span(), is_written }
    }

    /// What tells its memory object from others.
    pub(super) fn object(&self) -> *const Memory {
        Arc::as_ptr(&self.memory)
    }

    pub fn is_read_only(&self) -> bool {
        !self.memory.flags.kernels_may_write()
    }

    /// The driver's image for the whole object, which must be an image.
    pub fn image(&self) -> Result<&Arc<dyn pipe::Image>> {
        self.memory.driver_image(self.domain)
    }

    /// Where kernels see the region's first byte.
    pub fn address(&self) -> u64 {
        self.resource.address() + self.region.layout.offset as u64
    }

    pub fn acquire(&self, access: Access) -> Result<()> {
        self.note_written(access);
        self.acquire_watched(access)
    }

    fn note_written(&self, access: Access) {
        let written = &self.memory.storage.written;
        if written.is_tracked() && matches!(access, Access::Modify | Access::Overwrite) {
            self.region.runs().for_each(|run| written.add(run));
        }
    }

    /// The same for a kernel that tells which bytes it writes.
    pub(super) fn acquire_watched(&self, access: Access) -> Result<()> {
        self.memory.storage.acquire_region(self.domain, self.region, access)
    }

    fn acquire_on_host(&self, access: Access) -> Result<()> {
        let Memory { storage, allocation, context, .. } = &*self.memory;
        self.note_written(access);
        storage.acquire_on_host(self.region.runs(), access)?;
        allocation.iter().for_each(|allocation| context.heap.unsettle(allocation));
        Ok(())
    }

    /// The other end of a read or a write, if the device has that too: it may be in the heap.
    fn counterpart(&self, pointee: &Pointee, region: Region) -> Result<Option<Self>> {
        let other = pointee.operand(&self.memory.context, self.domain, region)?;
        // A buffer may be read into its own host pointer, and written from it.
        Ok(other.filter(|other| !self.overlaps(other)))
    }

    fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.memory.storage, &other.memory.storage)
            && self.region.overlaps(other.region)
    }

    fn reaches_directly(&self, host: &HostMemory) -> bool {
        self.memory.context.domains[self.domain].screen.is_pinned(host)
    }

    /// Makes the work that runs `body`, or none if the region is empty.
    fn work(self, haste: Haste, body: impl Body) -> Option<Box<dyn Work>> {
        if self.region.is_empty() {
            return None;
        }
        Some(Box::new(OperandWork { operand: self, haste, body }))
    }
}

trait Body: Fn(&Operand, &mut dyn pipe::Context) -> Result<()> + Send + 'static {}
impl<F: Fn(&Operand, &mut dyn pipe::Context) -> Result<()> + Send + 'static> Body for F {}

struct OperandWork<F> {
    operand: Operand,
    haste: Haste,
    body: F,
}

impl<F: Body> Work for OperandWork<F> {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        (self.body)(&self.operand, context)
    }

    fn haste(&self) -> Haste {
        self.haste
    }

    fn bytes(&self) -> usize {
        self.operand.region.extent.iter().product()
    }
}

/// Makes one run of a box that has no gaps on either side.
fn transfer(to: Region, from: Region) -> Transfer {
    if to.has_gaps() || from.has_gaps() {
        Transfer { to: to.layout, from: from.layout, extent: to.extent }
    } else {
        Transfer::linear(to.layout.offset, from.layout.offset, to.span().len())
    }
}

pub fn read(from: Operand, to: HostMemory, region: Region) -> Result<Option<Box<dyn Work>>> {
    from.memory.flags.check_host_may_read()?;
    let pointee = Pointee::new(&from.memory.context, to.clone(), true)?;
    Ok(pointee.used_by(match from.counterpart(&pointee, region)? {
        Some(to) => copy(to, from)?,
        None => download(from, to, region),
    }))
}

pub(super) fn download(from: Operand, to: HostMemory, region: Region) -> Option<Box<dyn Work>> {
    let haste = if from.reaches_directly(&to) { Haste::Submit } else { Haste::None };
    from.work(haste, move |from, context| {
        from.acquire(Access::Read)?;
        Ok(context.read(&to, &from.resource, transfer(region, from.region))?)
    })
}

pub fn write(to: Operand, from: HostMemory, region: Region) -> Result<Option<Box<dyn Work>>> {
    to.memory.flags.check_host_may_write()?;
    let pointee = Pointee::new(&to.memory.context, from.clone(), false)?;
    Ok(pointee.used_by(match to.counterpart(&pointee, region)? {
        Some(from) => copy(to, from)?,
        None => upload(to, from, region),
    }))
}

pub(super) fn upload(to: Operand, from: HostMemory, region: Region) -> Option<Box<dyn Work>> {
    to.memory.storage.note_transfer_target();
    let is_short = region.span().len().max(to.region.span().len()) <= LONGEST_BRIEF_WRITE;
    let haste = if is_short || to.reaches_directly(&from) { Haste::Record } else { Haste::None };
    to.work(haste, move |to, context| {
        to.acquire(Access::Overwrite)?;
        Ok(context.write(&to.resource, &from, transfer(to.region, region))?)
    })
}

pub fn copy(to: Operand, from: Operand) -> Result<Option<Box<dyn Work>>> {
    to.memory.flags.check_is_mutable()?;
    to.memory.storage.note_transfer_target();
    ensure!(!to.overlaps(&from), CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
    Ok(to.work(Haste::Record, move |to, context| {
        from.acquire(Access::Read)?;
        to.acquire(Access::Overwrite)?;
        Ok(context.copy(&to.resource, &from.resource, transfer(to.region, from.region))?)
    }))
}

/// Fills a region with a pattern, whose length is a power of two that divides the region's offset
/// and sizes.
pub fn fill(to: Operand, pattern: Vec<u8>) -> Option<Box<dyn Work>> {
    to.memory.storage.note_transfer_target();
    let Region { layout, extent } = to.region;
    let is_aligned = layout.offset.is_multiple_of(pattern.len());
    to.work(if is_aligned { Haste::Record } else { Haste::None }, move |to, context| {
        if is_aligned {
            to.acquire(Access::Overwrite)?;
            return Ok(context.fill(&to.resource, layout, extent, &pattern)?);
        }
        // Only an object over shared virtual memory can start so oddly in its storage.
        drain(context)?;
        to.memory.storage.host()?.fill(layout, extent, &pattern);
        to.acquire_on_host(Access::Overwrite)
    })
}

/// Makes the host's copy of a region current. The caller has added the mapping.
pub fn map(operand: Operand, keeps_contents: bool) -> Option<Box<dyn Work>> {
    operand.work(Haste::None, move |operand, context| {
        if !operand.memory.storage.has_copies() {
            // The application sees the bytes even if it has given them up.
            operand.acquire(Access::Read)?;
        } else if keeps_contents {
            drain(context)?;
            operand.acquire_on_host(Access::Read)?;
        }
        operand.memory.allocation.iter().for_each(|it| it.lend(operand.region.span()));
        Ok(())
    })
}

/// Brings the device what the application wrote.
pub fn unmap(
    queue: &Queue,
    memory: Arc<Memory>,
    mapping: Mapping,
) -> Result<Option<Box<dyn Work>>> {
    Ok(Operand::new(queue, memory, mapping.region)?.work(Haste::None, move |operand, context| {
        operand.memory.allocation.iter().for_each(|it| it.take_back(&operand.region.span()));
        if mapping.writable {
            operand.memory.storage.note_transfer_target();
            operand.acquire_on_host(Access::Overwrite)?;
            // Exit handlers unmap after a device has shut down. The host keeps the bytes then.
            if operand.memory.context.domains[operand.domain].screen.check_available().is_ok() {
                // An earlier read may still be on its way into the mapping.
                if operand.memory.storage.has_copies() {
                    drain(context)?;
                }
                operand.acquire(Access::Read)?;
            }
        }
        Ok(())
    }))
}

pub fn migrate(operands: Vec<Operand>, flags: cl_mem_migration_flags) -> Box<dyn Work> {
    let discards = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0;
    let access = if discards { Access::Discard } else { Access::Read };
    Box::new(move |context: &mut dyn pipe::Context| {
        if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 {
            return operands.iter().try_for_each(|operand| operand.acquire(access));
        }
        drain(context)?;
        operands.iter().try_for_each(|operand| operand.acquire_on_host(access))
    })
}
