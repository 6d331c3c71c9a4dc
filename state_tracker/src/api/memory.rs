//! Making buffers and pipes, and what all memory objects share.

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::Transfer;

use super::context::{ObjectCallback, bind};
use super::entry::submit;
use super::external::MemoryProperties;
use super::prelude::*;
use crate::core::transfer::Operand;

#[apply(create)]
fn clCreateBuffer(
    context: Arc<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    create_buffer(context, MemoryProperties::default(), flags, size, host)
}

#[apply(create)]
fn clCreateBufferWithProperties(
    context: Arc<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    let properties = MemoryProperties::read(&context, properties)?;
    let is_addressed = properties.is_addressed;
    let buffer = create_buffer(context, properties, flags, size, host)?;
    if is_addressed {
        buffer.fix_device_addresses()?;
    }
    Ok(buffer)
}

pub fn check_any_has_addresses(context: &Context) -> Result<()> {
    ensure!(
        context.any_device(Device::has_pointers),
        CL_INVALID_OPERATION,
        "no device of the context has cl_ext_buffer_device_address"
    );
    Ok(())
}

fn create_buffer(
    context: Arc<Context>,
    MemoryProperties { words, external, .. }: MemoryProperties,
    flags: cl_mem_flags,
    size: usize,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    let flags = Flags::new(flags)?;
    let limit = context.max_allocation_size();
    ensure!(
        (1..=limit).contains(&size),
        CL_INVALID_BUFFER_SIZE,
        "a buffer has 1 to {limit} bytes, not {size}"
    );
    if let Some(external) = external {
        return external.into_memory(context, MemoryKind::Buffer, flags, size, host, words);
    }
    check_host_pointer(flags, host)?;
    let host = (!host.is_null()).then(|| (host.host_memory(size), Transfer::linear(0, 0, size)));
    Memory::new(context, MemoryKind::Buffer, flags, size, host, words)
}

pub fn check_host_pointer(flags: Flags, host: Out<c_void>) -> Result<()> {
    ensure!(
        flags.has_any(CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != host.is_null(),
        CL_INVALID_HOST_PTR,
        "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and only with them"
    );
    Ok(())
}

#[apply(create)]
fn clCreateSubBuffer(
    buffer: Arc<Memory>,
    flags: cl_mem_flags,
    create_type: cl_buffer_create_type,
    region: In<c_void>,
) -> Result<Arc<Memory>> {
    buffer.check_is_buffer()?;
    ensure!(buffer.parent.is_none(), CL_INVALID_MEM_OBJECT, "a sub-buffer cannot be divided again");
    let flags = Flags::new(flags)?.within(buffer.flags)?;
    ensure!(
        create_type == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "{create_type:#x} is not a kind of sub-buffer"
    );
    let Some(cl_buffer_region { origin, size }) = region.cast().read() else {
        bail!(CL_INVALID_VALUE, "the region is null");
    };
    ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the sub-buffer is empty");
    let region = Region::linear(origin, size)?;
    buffer.check_holds(region)?;
    ensure!(
        origin.is_multiple_of(MAX_ALIGNMENT),
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
        "the origin {origin} is not a multiple of {MAX_ALIGNMENT}"
    );
    Ok(buffer.view(MemoryKind::Buffer, flags, region.span(), Vec::new()))
}

#[apply(create)]
fn clCreatePipe(
    context: Arc<Context>,
    flags: cl_mem_flags,
    packet_size: cl_uint,
    max_packets: cl_uint,
    properties: In<cl_pipe_properties>,
) -> Result<Arc<Memory>> {
    const FLAGS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
    ensure!(
        context.any_device(|device| device.caps().pipes),
        CL_INVALID_OPERATION,
        "no device of the context has pipes"
    );
    ensure!(
        flags & !FLAGS == 0,
        CL_INVALID_VALUE,
        "a pipe cannot have the flags {:#x}",
        flags & !FLAGS
    );
    ensure!(properties.is_null(), CL_INVALID_VALUE, "a pipe has no properties");
    ensure!(
        (1..=limits::PIPE_PACKET_SIZE).contains(&packet_size) && max_packets > 0,
        CL_INVALID_PIPE_SIZE,
        "a pipe cannot have {max_packets} packets of {packet_size} bytes"
    );
    Memory::pipe(
        context,
        Flags::new(if flags == 0 { FLAGS } else { flags })?,
        packet_size,
        max_packets,
    )
}

#[apply(query)]
fn clGetPipeInfo(pipe: Arc<Memory>, name: cl_pipe_info) -> Result<Info> {
    let MemoryKind::Pipe { packet_size, max_packets } = pipe.kind else {
        bail!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe");
    };
    Ok(match name {
        CL_PIPE_PACKET_SIZE => Info::of(packet_size),
        CL_PIPE_MAX_PACKETS => Info::of(max_packets),
        CL_PIPE_PROPERTIES => Info::of(&pipe.properties),
        _ => return Err(Info::unknown(name)),
    })
}

#[apply(status)]
fn clRetainMemObject(memory: Reference<Memory>) -> Result<()> {
    memory.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseMemObject(memory: Reference<Memory>) -> Result<()> {
    memory.release()
}

#[apply(status)]
fn clSetMemObjectDestructorCallback(
    memory: Arc<Memory>,
    callback: ObjectCallback,
    user_data: UserData,
) -> Result<()> {
    memory.context.has_callbacks.store(true, std::sync::atomic::Ordering::Relaxed);
    memory.destructors.add(bind(&*memory, callback, user_data)?);
    Ok(())
}

#[apply(query)]
fn clGetMemObjectInfo(memory: Arc<Memory>, name: cl_mem_info) -> Result<Info> {
    Ok(match name {
        CL_MEM_TYPE => Info::of(match memory.kind {
            MemoryKind::Buffer => CL_MEM_OBJECT_BUFFER,
            MemoryKind::Image(image) => image.image_type as cl_mem_object_type,
            MemoryKind::Pipe { .. } => CL_MEM_OBJECT_PIPE,
        }),
        CL_MEM_FLAGS => Info::of(memory.flags.bits()),
        CL_MEM_SIZE => Info::of(memory.size),
        CL_MEM_HOST_PTR if memory.flags.has_any(CL_MEM_USE_HOST_PTR) => {
            Info::of(memory.host_address()?)
        }
        CL_MEM_HOST_PTR => Info::of(0usize),
        CL_MEM_MAP_COUNT => Info::of(memory.map_count()),
        CL_MEM_REFERENCE_COUNT => Info::of(memory.reference_count()),
        CL_MEM_CONTEXT => Info::of(&memory.context),
        CL_MEM_ASSOCIATED_MEMOBJECT => Info::of(memory.parent.as_ref()),
        CL_MEM_OFFSET => Info::of(memory.offset_in_parent()),
        CL_MEM_USES_SVM_POINTER => Info::of(memory.uses_svm()),
        CL_MEM_DEVICE_ADDRESS_EXT => Info::of(memory.device_addresses()?),
        CL_MEM_PROPERTIES => Info::of(&memory.properties),
        _ => return Err(Info::unknown(name)),
    })
}

/// What the two map calls share.
pub struct MapCall {
    pub command_type: cl_command_type,
    pub blocking: cl_bool,
    pub flags: cl_map_flags,
    pub events: (cl_uint, In<cl_event>, Out<cl_event>),
}

impl MapCall {
    /// Checks the flags against the object's, and tells whether the mapping is for writing.
    pub fn check_access(&self, memory: &Memory) -> Result<bool> {
        check_map_flags(self.flags)?;
        if self.flags & CL_MAP_READ != 0 {
            memory.flags.check_host_may_read()?;
        }
        let writes = self.flags & !CL_MAP_READ != 0;
        if writes {
            memory.flags.check_host_may_write()?;
        }
        Ok(writes)
    }

    pub fn run(
        self,
        queue: &Arc<Queue>,
        memory: &Arc<Memory>,
        region: Region,
    ) -> Result<*mut c_void> {
        let operand = Operand::new(queue, memory.clone(), region)?;
        let writes = self.check_access(memory)?;
        let address = memory.add_mapping(region, writes)?.address;
        let work = transfer::map(operand, self.flags != CL_MAP_WRITE_INVALIDATE_REGION);
        let command = Command::new(self.command_type, work).blocking(self.blocking);
        let (count, wait_list, event) = self.events;
        submit(queue, count, wait_list, event, || Ok(command))
            .inspect_err(|_| drop(memory.remove_mapping(address)))?;
        Ok(address as *mut c_void)
    }
}

pub fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    ensure!(
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
        CL_INVALID_VALUE,
        "{flags:#x} are not valid map flags"
    );
    Ok(())
}

#[apply(enqueue)]
fn clEnqueueUnmapMemObject(
    queue: Arc<Queue>,
    memory: Arc<Memory>,
    pointer: Out<c_void>,
) -> Result<Command> {
    ensure!(
        !matches!(memory.kind, MemoryKind::Pipe { .. }),
        CL_INVALID_MEM_OBJECT,
        "a pipe cannot be mapped"
    );
    queue.context.check_owns(&memory)?;
    let mapping = memory.remove_mapping(pointer.address())?;
    Ok(Command::new(CL_COMMAND_UNMAP_MEM_OBJECT, transfer::unmap(&queue, memory, mapping)?))
}

#[apply(enqueue)]
fn clEnqueueMigrateMemObjects(
    queue: Arc<Queue>,
    count: cl_uint,
    objects: In<cl_mem>,
    flags: cl_mem_migration_flags,
) -> Result<Command> {
    let objects = objects.required_objects::<Memory>(count)?;
    check_migration_flags(flags)?;
    let operands =
        objects.into_iter().map(|memory| Operand::whole(&queue, memory)).collect::<Result<_>>()?;
    Ok(Command::new(CL_COMMAND_MIGRATE_MEM_OBJECTS, Some(transfer::migrate(operands, flags))))
}

pub fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let unknown = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    ensure!(unknown == 0, CL_INVALID_VALUE, "{unknown:#x} are not migration flags");
    Ok(())
}
