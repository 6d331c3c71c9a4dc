//! Commands on buffers.

use trefoil_abi::launch::MAX_ALIGNMENT;

use super::memory::MapCall;
use super::prelude::*;
use crate::core::transfer::Operand;

pub fn buffer_operand(queue: &Queue, buffer: Arc<Memory>, region: Region) -> Result<Operand> {
    buffer.check_is_buffer()?;
    Operand::new(queue, buffer, region)
}

/// One side of a rectangular transfer.
fn rectangle(
    origin: In<usize>,
    extent: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
) -> Result<Region> {
    let region = Region::new(
        origin.required_triple("an origin")?,
        extent.required_triple("the region")?,
        row_pitch,
        slice_pitch,
    )?;
    ensure!(
        slice_pitch.is_multiple_of(region.layout.row_pitch),
        CL_INVALID_VALUE,
        "the slice pitch {slice_pitch} is not a multiple of the row pitch"
    );
    Ok(region)
}

/// The work of reading into the box `region` of the application's memory.
pub fn read_into(
    from: Operand,
    pointer: Out<c_void>,
    region: Region,
) -> Result<Option<Box<dyn Work>>> {
    transfer::read(from, pointer.required("the pointer")?.host_memory(region.span().end), region)
}

/// The work of writing from the box `region` of the application's memory.
pub fn write_from(
    to: Operand,
    pointer: In<c_void>,
    region: Region,
) -> Result<Option<Box<dyn Work>>> {
    transfer::write(to, pointer.required("the pointer")?.host_memory(region.span().end), region)
}

#[apply(enqueue)]
fn clEnqueueReadBuffer(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    pointer: Out<c_void>,
) -> Result<Command> {
    let from = buffer_operand(&queue, buffer, Region::linear(offset, size)?)?;
    let work = read_into(from, pointer, Region::linear(0, size)?)?;
    Ok(Command::new(CL_COMMAND_READ_BUFFER, work).blocking(blocking))
}

#[apply(enqueue)]
fn clEnqueueWriteBuffer(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    pointer: In<c_void>,
) -> Result<Command> {
    let to = buffer_operand(&queue, buffer, Region::linear(offset, size)?)?;
    let work = write_from(to, pointer, Region::linear(0, size)?)?;
    Ok(Command::new(CL_COMMAND_WRITE_BUFFER, work).blocking(blocking))
}

#[apply(enqueue)]
fn clEnqueueReadBufferRect(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    blocking: cl_bool,
    origin: In<usize>,
    host_origin: In<usize>,
    extent: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    pointer: Out<c_void>,
) -> Result<Command> {
    let from = buffer_operand(&queue, buffer, rectangle(origin, extent, row_pitch, slice_pitch)?)?;
    let work = read_into(
        from,
        pointer,
        rectangle(host_origin, extent, host_row_pitch, host_slice_pitch)?,
    )?;
    Ok(Command::new(CL_COMMAND_READ_BUFFER_RECT, work).blocking(blocking))
}

#[apply(enqueue)]
fn clEnqueueWriteBufferRect(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    blocking: cl_bool,
    origin: In<usize>,
    host_origin: In<usize>,
    extent: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    pointer: In<c_void>,
) -> Result<Command> {
    let to = buffer_operand(&queue, buffer, rectangle(origin, extent, row_pitch, slice_pitch)?)?;
    let work =
        write_from(to, pointer, rectangle(host_origin, extent, host_row_pitch, host_slice_pitch)?)?;
    Ok(Command::new(CL_COMMAND_WRITE_BUFFER_RECT, work).blocking(blocking))
}

#[apply(recordable)]
#[recorded_by(clCommandCopyBufferKHR)]
fn clEnqueueCopyBuffer(
    queue: Arc<Queue>,
    source: Arc<Memory>,
    target: Arc<Memory>,
    source_offset: usize,
    target_offset: usize,
    size: usize,
) -> Result<Command> {
    let from = buffer_operand(&queue, source, Region::linear(source_offset, size)?)?;
    let to = buffer_operand(&queue, target, Region::linear(target_offset, size)?)?;
    Ok(Command::new(CL_COMMAND_COPY_BUFFER, transfer::copy(to, from)?))
}

#[apply(recordable)]
#[recorded_by(clCommandCopyBufferRectKHR)]
fn clEnqueueCopyBufferRect(
    queue: Arc<Queue>,
    source: Arc<Memory>,
    target: Arc<Memory>,
    source_origin: In<usize>,
    target_origin: In<usize>,
    extent: In<usize>,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
) -> Result<Command> {
    let from = rectangle(source_origin, extent, source_row_pitch, source_slice_pitch)?;
    let to = rectangle(target_origin, extent, target_row_pitch, target_slice_pitch)?;
    let pitches = |region: Region| (region.layout.row_pitch, region.layout.slice_pitch);
    ensure!(
        !Arc::ptr_eq(&source, &target) || pitches(from) == pitches(to),
        CL_INVALID_VALUE,
        "a copy within one buffer must have the same pitches on both sides"
    );
    let from = buffer_operand(&queue, source, from)?;
    let to = buffer_operand(&queue, target, to)?;
    Ok(Command::new(CL_COMMAND_COPY_BUFFER_RECT, transfer::copy(to, from)?))
}

#[apply(recordable)]
#[recorded_by(clCommandFillBufferKHR)]
fn clEnqueueFillBuffer(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    pattern: In<c_void>,
    pattern_size: usize,
    offset: usize,
    size: usize,
) -> Result<Command> {
    buffer.flags.check_is_mutable()?;
    let to = buffer_operand(&queue, buffer, Region::linear(offset, size)?)?;
    let pattern = fill_pattern(pattern, pattern_size, offset, size)?;
    Ok(Command::new(CL_COMMAND_FILL_BUFFER, transfer::fill(to, pattern)))
}

/// The pattern for a fill of `size` bytes at `start`.
pub fn fill_pattern(pattern: In<c_void>, len: usize, start: usize, size: usize) -> Result<Vec<u8>> {
    ensure!(
        len.is_power_of_two() && len <= MAX_ALIGNMENT,
        CL_INVALID_VALUE,
        "a pattern's size is a power of two up to {MAX_ALIGNMENT}, not {len}"
    );
    ensure!(
        start.is_multiple_of(len) && size.is_multiple_of(len),
        CL_INVALID_VALUE,
        "the start {start} and the size {size} must be multiples of the pattern's {len} bytes"
    );
    Ok(pattern.required("the pattern")?.bytes(len).to_vec())
}

#[apply(create)]
fn clEnqueueMapBuffer(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<*mut c_void> {
    buffer.check_is_buffer()?;
    ensure!(size > 0, CL_INVALID_VALUE, "the region to map is empty");
    let call = MapCall {
        command_type: CL_COMMAND_MAP_BUFFER,
        blocking,
        flags,
        events: (count, wait_list, event),
    };
    call.run(&queue, &buffer, Region::linear(offset, size)?)
}
