//! Memory objects: buffers, images and pipes, each a window on some [`Storage`].

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use trefoil_abi::launch::PipeHeader;
use trefoil_pipe::{self as pipe, HostMemory, HostMemoryAccess, Transfer};
use trefoil_util::sync::Mutex;

use super::addresses::DeviceAddresses;
use super::gl::Shared;
use super::storage::{Storage, get_or_make};
use super::{Allocation, AllocationKind, Context, Image, Import, Region};
use crate::error::{Error, Result};
use crate::object::{Destructors, Header};

/// `cl_mem_flags` that do not contradict each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(cl_mem_flags);

impl Flags {
    pub const KERNEL_ACCESS: cl_mem_flags =
        CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
    const HOST_ACCESS: cl_mem_flags =
        CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
    pub const HOST_POINTER: cl_mem_flags =
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

    pub fn new(bits: cl_mem_flags) -> Result<Self> {
        let known =
            Self::KERNEL_ACCESS | Self::HOST_ACCESS | Self::HOST_POINTER | CL_MEM_IMMUTABLE_EXT;
        let unknown = bits & !known;
        ensure!(unknown == 0, CL_INVALID_VALUE, "{unknown:#x} are not memory flags");
        let exclusive = [
            Self::KERNEL_ACCESS,
            Self::HOST_ACCESS,
            CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
            CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
            CL_MEM_IMMUTABLE_EXT | CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY,
            CL_MEM_IMMUTABLE_EXT | CL_MEM_HOST_WRITE_ONLY,
        ];
        for clash in exclusive.map(|group| bits & group) {
            ensure!(
                clash.count_ones() <= 1,
                CL_INVALID_VALUE,
                "the flags {clash:#x} exclude each other"
            );
        }
        Ok(Self(bits))
    }

    pub fn bits(self) -> cl_mem_flags {
        self.0
    }

    pub fn has_any(self, bits: cl_mem_flags) -> bool {
        self.0 & bits != 0
    }

    /// The flags of an object that is made from one with `parent`'s.
    pub fn within(self, parent: Self) -> Result<Self> {
        ensure!(
            !self.has_any(Self::HOST_POINTER),
            CL_INVALID_VALUE,
            "an object that is made from another takes its host pointer flags from that"
        );
        let mut bits =
            Self::new(self.0 | parent.0 & (Self::HOST_POINTER | CL_MEM_IMMUTABLE_EXT))?.0;
        for group in [Self::KERNEL_ACCESS, Self::HOST_ACCESS] {
            let (own, given) = (self.0 & group, parent.0 & group);
            let is_open = given == 0 || given == CL_MEM_READ_WRITE;
            ensure!(
                is_open || [0, given, CL_MEM_HOST_NO_ACCESS].contains(&own),
                CL_INVALID_VALUE,
                "the flag {own:#x} allows more than the parent object's {given:#x}"
            );
            // An immutable part of a writable object takes none of its rights to write.
            bits |= if own == 0 && Self::new(bits | given).is_ok() { given } else { 0 };
        }
        Ok(Self(bits))
    }

    pub fn check_host_may_read(self) -> Result<()> {
        let denied = self.has_any(CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS);
        ensure!(!denied, CL_INVALID_OPERATION, "the object's flags forbid the host to read it");
        Ok(())
    }

    pub fn check_host_may_write(self) -> Result<()> {
        let denied = self.has_any(CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS);
        ensure!(!denied, CL_INVALID_OPERATION, "the object's flags forbid the host to write it");
        self.check_is_mutable()
    }

    pub fn check_is_mutable(self) -> Result<()> {
        ensure!(
            !self.has_any(CL_MEM_IMMUTABLE_EXT),
            CL_INVALID_OPERATION,
            "the object is immutable"
        );
        Ok(())
    }

    pub fn kernels_may_read(self) -> bool {
        !self.has_any(CL_MEM_WRITE_ONLY)
    }

    pub fn kernels_may_write(self) -> bool {
        !self.has_any(CL_MEM_READ_ONLY | CL_MEM_IMMUTABLE_EXT)
    }
}

#[derive(Clone, Copy)]
pub enum MemoryKind {
    Buffer,
    Image(Image),
    Pipe { packet_size: u32, max_packets: u32 },
}

/// A region that the application has mapped.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub address: usize,
    pub region: Region,
    pub writable: bool,
}

#[repr(C)]
pub struct Memory {
    pub header: Header,
    pub kind: MemoryKind,
    pub flags: Flags,
    pub size: usize,
    /// Where the object starts in its storage.
    pub(super) offset: usize,
    pub(super) storage: Arc<Storage>,
    /// For an image, the driver's object in each domain whose kernels have used it.
    driver_images: Box<[OnceLock<Arc<dyn pipe::Image>>]>,
    /// The allocation of the heap that it lies over.
    pub(super) allocation: Option<Arc<Allocation>>,
    /// A buffer's, if the application has asked for them.
    device_addresses: OnceLock<DeviceAddresses>,
    /// The object of OpenGL's that it was made from.
    pub(super) gl: OnceLock<Box<Shared>>,
    /// The properties, as the application gave them.
    pub properties: Vec<cl_mem_properties>,
    mappings: Mutex<Vec<Mapping>>,
    // The order of these fields is that of their destructor callbacks.
    pub destructors: Destructors,
    /// The object that this one was made from.
    pub parent: Option<Arc<Memory>>,
    pub context: Arc<Context>,
}

impl Memory {
    /// An object with storage of its own. `host` is the application's memory, if the
    /// flags ask for any, with the box that is to be copied from it.
    pub fn new(
        context: Arc<Context>,
        kind: MemoryKind,
        flags: Flags,
        size: usize,
        host: Option<(HostMemory, Transfer)>,
        properties: Vec<cl_mem_properties>,
    ) -> Result<Arc<Self>> {
        ensure!(
            host.is_some() || !flags.has_any(CL_MEM_IMMUTABLE_EXT),
            CL_INVALID_VALUE,
            "an immutable object needs CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR"
        );
        let domains = &context.domains;
        let flagged = host.as_ref().filter(|_| flags.has_any(Flags::HOST_POINTER));
        let allocation = flagged.map(|(memory, _)| allocation_under(&context, flags, memory));
        let (mut offset, allocation) = (0, allocation.transpose()?.flatten());
        // A driver would have to copy an unaligned image for each launch.
        let is_usable_at = |address| match kind {
            MemoryKind::Image(image) => {
                domains.iter().all(|device| image.is_aligned(device, address))
            }
            _ => true,
        };
        let storage = match host {
            Some((memory, _)) if flags.has_any(CL_MEM_USE_HOST_PTR) => {
                if let Some(allocation) = &allocation {
                    offset = memory.address() - allocation.address;
                    allocation.storage.clone()
                } else {
                    let aliasing =
                        is_usable_at(memory.address()).then(|| Storage::aliasing(domains, &memory));
                    let storage =
                        aliasing.flatten().unwrap_or_else(|| Storage::over(domains, memory));
                    Arc::new(storage.for_kind(kind))
                }
            }
            _ => {
                let is_unified = |device: &Arc<super::Device>| {
                    device.caps().host_memory >= HostMemoryAccess::Unified
                };
                let storage = if !flags.has_any(CL_MEM_ALLOC_HOST_PTR) {
                    Storage::new(domains, size)
                } else if domains.iter().all(is_unified) && is_usable_at(0) {
                    Storage::shared(domains, size, false)?
                } else {
                    Storage::pinned(domains, size)
                };
                let storage = storage.for_kind(kind);
                if let Some((memory, transfer)) = host {
                    storage.initialize(&memory, transfer)?;
                } else if matches!(kind, MemoryKind::Buffer)
                    && domains.iter().any(|it| it.finds_uninitialized())
                {
                    storage.written.track(size)?;
                }
                storage.prefault();
                Arc::new(storage)
            }
        };
        Ok(Arc::new(Self {
            offset,
            allocation,
            ..Self::over(context, kind, flags, size, storage, properties)
        }))
    }

    /// An object at the start of a dma-buf that has `size` bytes or more.
    pub fn importing(
        context: Arc<Context>,
        kind: MemoryKind,
        flags: Flags,
        size: usize,
        import: Import,
        properties: Vec<cl_mem_properties>,
    ) -> Result<Arc<Self>> {
        let is_written = flags.kernels_may_write();
        let storage = Storage::new(&context.domains, size).for_kind(kind);
        let storage = Arc::new(storage.importing(import, is_written)?);
        Ok(Arc::new(Self::over(context, kind, flags, size, storage, properties)))
    }

    /// A buffer over all of an allocation, for a command on a pointer into it.
    pub(super) fn of(context: &Arc<Context>, allocation: &Arc<Allocation>) -> Arc<Self> {
        let (context, storage) = (context.clone(), allocation.storage.clone());
        Arc::new(Self {
            allocation: Some(allocation.clone()),
            ..Self::over(context, MemoryKind::Buffer, Flags(0), storage.size(), storage, Vec::new())
        })
    }

    fn over(
        context: Arc<Context>,
        kind: MemoryKind,
        flags: Flags,
        size: usize,
        storage: Arc<Storage>,
        properties: Vec<cl_mem_properties>,
    ) -> Self {
        let driver_images = match kind {
            MemoryKind::Image(_) => context.domains.iter().map(|_| OnceLock::new()).collect(),
            _ => Box::default(),
        };
        Self {
            header: Header::new::<Self>(),
            kind,
            flags,
            size,
            offset: 0,
            storage,
            driver_images,
            allocation: None,
            device_addresses: OnceLock::new(),
            gl: OnceLock::new(),
            properties,
            mappings: Mutex::default(),
            destructors: Destructors::default(),
            parent: None,
            context,
        }
    }

    pub fn pipe(
        context: Arc<Context>,
        flags: Flags,
        packet_size: u32,
        max_packets: u32,
    ) -> Result<Arc<Self>> {
        let header = PipeHeader { packet_size, max_packets, ..PipeHeader::default() };
        let header = bytemuck::bytes_of(&header);
        let source = HostMemory::allocate(header.len())?;
        source.write(0, header);
        let host = Some((source, Transfer::linear(0, 0, header.len())));
        let size = header.len() + packet_size as usize * max_packets as usize;
        let limit = context.max_allocation_size();
        ensure!(
            size <= limit,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "the pipe needs {size} bytes, and the limit is {limit}"
        );
        Self::new(
            context,
            MemoryKind::Pipe { packet_size, max_packets },
            flags,
            size,
            host,
            Vec::new(),
        )
    }

    /// A sub-buffer, or an image over a buffer or another image. `range` is in bounds.
    pub fn view(
        self: &Arc<Self>,
        kind: MemoryKind,
        flags: Flags,
        range: Range<usize>,
        properties: Vec<cl_mem_properties>,
    ) -> Arc<Self> {
        let (context, storage) = (self.context.clone(), self.storage.clone());
        Arc::new(Self {
            offset: self.offset + range.start,
            allocation: self.allocation.clone(),
            parent: Some(self.clone()),
            ..Self::over(context, kind, flags, range.len(), storage, properties)
        })
    }

    pub fn uses_svm(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.is_svm())
    }

    /// Gives a new buffer its memory on each device that tells addresses, and lists it by those.
    pub fn fix_device_addresses(self: &Arc<Self>) -> Result<()> {
        let address = |(domain, device): (usize, &Arc<super::Device>)| {
            let is_importer = |import: &Import| {
                import.devices.iter().any(|each| Arc::ptr_eq(each.root(), device))
            };
            if !device.has_pointers() || !self.storage.import().is_none_or(is_importer) {
                return Ok(0);
            }
            Ok(self.storage.resource(domain)?.address() + self.offset as u64)
        };
        let addresses = self.context.domains.iter().enumerate().map(address);
        let addresses = DeviceAddresses::new(self, addresses.collect::<Result<_>>()?);
        self.device_addresses.get_or_init(|| addresses);
        Ok(())
    }

    /// Its address on each of the context's devices, or zero on one that tells none.
    pub fn device_addresses(&self) -> Result<Vec<u64>> {
        let buffer = self.parent.as_deref().filter(|_| matches!(self.kind, MemoryKind::Buffer));
        let Some(addresses) = buffer.unwrap_or(self).device_addresses.get() else {
            bail!(
                CL_INVALID_OPERATION,
                "the object is not a buffer that was made with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
            );
        };
        let Context { devices, domains, .. } = &*self.context;
        let on = |domain| match addresses.in_domain(domain) {
            0 => 0,
            start => start + self.offset_in_parent() as u64,
        };
        Ok(devices.iter().filter_map(|device| device.root().index_in(domains)).map(on).collect())
    }

    pub fn check_is_buffer(&self) -> Result<()> {
        ensure!(
            matches!(self.kind, MemoryKind::Buffer),
            CL_INVALID_MEM_OBJECT,
            "the memory object is not a buffer"
        );
        Ok(())
    }

    pub fn image(&self) -> Result<Image> {
        match self.kind {
            MemoryKind::Image(image) => Ok(image),
            _ => bail!(CL_INVALID_MEM_OBJECT, "the memory object is not an image"),
        }
    }

    pub(super) fn driver_image(&self, domain: usize) -> Result<&Arc<dyn pipe::Image>> {
        let (image, resource) = (self.image()?, self.storage.resource(domain)?);
        let screen = &self.context.domains[domain].screen;
        get_or_make(&self.driver_images[domain], || {
            screen.create_image(image.description(), resource, image.layout(self.offset))
        })
    }

    pub fn whole(&self) -> Result<Region> {
        Region::linear(0, self.size)
    }

    /// Where a sub-buffer starts in its buffer.
    pub fn offset_in_parent(&self) -> usize {
        self.parent.as_ref().map_or(0, |parent| self.offset - parent.offset)
    }

    /// The address of the host's copy, which need not be current.
    pub fn host_address(&self) -> Result<usize> {
        Ok(self.storage.host()?.address() + self.offset)
    }

    pub fn check_holds(&self, region: Region) -> Result<()> {
        let span = region.span();
        ensure!(
            span.end <= self.size,
            CL_INVALID_VALUE,
            "bytes {span:?} lie outside a memory object of {} bytes",
            self.size
        );
        Ok(())
    }

    pub fn add_mapping(&self, region: Region, writable: bool) -> Result<Mapping> {
        let mapping =
            Mapping { address: self.host_address()? + region.layout.offset, region, writable };
        let mut mappings = self.mappings.lock();
        ensure!(
            !(writable
                && mappings.iter().any(|other| other.writable && other.region.overlaps(region))),
            CL_INVALID_OPERATION,
            "the region overlaps one that is already mapped for writing"
        );
        mappings.push(mapping);
        self.allocation.iter().for_each(|allocation| allocation.add_mapping(mapping));
        Ok(mapping)
    }

    pub fn remove_mapping(&self, address: usize) -> Result<Mapping> {
        let mut mappings = self.mappings.lock();
        let Some(index) = mappings.iter().rposition(|mapping| mapping.address == address) else {
            bail!(CL_INVALID_VALUE, "{address:#x} is not a mapping of this memory object");
        };
        self.allocation.iter().for_each(|allocation| _ = allocation.remove_mapping(address));
        Ok(mappings.remove(index))
    }

    pub fn map_count(&self) -> cl_uint {
        self.mappings.lock().len() as cl_uint
    }
}

/// Checks a new object's host pointer against the heap, and gives the allocation that the object
/// is to lie over. Bytes that are to be copied are brought to the host.
fn allocation_under(
    context: &Context,
    flags: Flags,
    memory: &HostMemory,
) -> Result<Option<Arc<Allocation>>> {
    let found = context.heap.find_range(memory.address(), memory.len());
    let found = found.map_err(|error| Error { code: CL_INVALID_BUFFER_SIZE, ..error })?;
    let Some(allocation) = found else { return Ok(None) };
    ensure!(
        !matches!(allocation.kind, AllocationKind::Device(_)),
        CL_INVALID_HOST_PTR,
        "the host pointer is from clDeviceMemAllocINTEL"
    );
    if flags.has_any(CL_MEM_USE_HOST_PTR) {
        return Ok(Some(allocation));
    }
    let addresses = memory.address()..memory.address() + memory.len();
    if allocation.is_mirror() {
        context.heap.fetch(&allocation, addresses)?;
    }
    Ok(None)
}
