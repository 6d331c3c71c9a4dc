//! Commands on images.

use super::buffer::{buffer_operand, read_into, write_from};
use super::memory::MapCall;
use super::prelude::*;
use crate::core::transfer::Operand;

fn image_region(memory: &Memory, origin: In<usize>, region: In<usize>) -> Result<Region> {
    memory
        .image()?
        .region(origin.required_triple("an origin")?, region.required_triple("the region")?)
}

/// The application's side of a transfer of `pixels`.
fn host_region(
    memory: &Memory,
    pixels: Region,
    row_pitch: usize,
    slice_pitch: usize,
) -> Result<Region> {
    ensure!(
        slice_pitch == 0 || memory.image()?.image_type.has_slices(),
        CL_INVALID_VALUE,
        "there is a slice pitch, but the image has no slices"
    );
    Region::new([0; 3], pixels.extent, row_pitch, slice_pitch)
}

#[apply(enqueue)]
fn clEnqueueReadImage(
    queue: Arc<Queue>,
    image: Arc<Memory>,
    blocking: cl_bool,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    pointer: Out<c_void>,
) -> Result<Command> {
    let pixels = image_region(&image, origin, region)?;
    let host = host_region(&image, pixels, row_pitch, slice_pitch)?;
    let work = read_into(Operand::new(&queue, image, pixels)?, pointer, host)?;
    Ok(Command::new(CL_COMMAND_READ_IMAGE, work).blocking(blocking))
}

#[apply(enqueue)]
fn clEnqueueWriteImage(
    queue: Arc<Queue>,
    image: Arc<Memory>,
    blocking: cl_bool,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    pointer: In<c_void>,
) -> Result<Command> {
    let pixels = image_region(&image, origin, region)?;
    let host = host_region(&image, pixels, row_pitch, slice_pitch)?;
    let work = write_from(Operand::new(&queue, image, pixels)?, pointer, host)?;
    Ok(Command::new(CL_COMMAND_WRITE_IMAGE, work).blocking(blocking))
}

#[apply(recordable)]
#[recorded_by(clCommandCopyImageKHR)]
fn clEnqueueCopyImage(
    queue: Arc<Queue>,
    source: Arc<Memory>,
    target: Arc<Memory>,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
) -> Result<Command> {
    let (from, to) = (source.image()?, target.image()?);
    ensure!(
        from.format == to.format,
        CL_IMAGE_FORMAT_MISMATCH,
        "the images have different formats"
    );
    let from = image_region(&source, source_origin, region)?;
    let to = image_region(&target, target_origin, region)?;
    let (to, from) = same_shape(to, from);
    let work =
        transfer::copy(Operand::new(&queue, target, to)?, Operand::new(&queue, source, from)?)?;
    Ok(Command::new(CL_COMMAND_COPY_IMAGE, work))
}

/// A copy between a 1D array and another image pairs layers with rows.
fn same_shape(to: Region, from: Region) -> (Region, Region) {
    let layers_as_rows = |mut region: Region| {
        if let [len, 1, layers] = region.extent {
            region.extent = [len, layers, 1];
            region.layout.row_pitch = region.layout.slice_pitch;
        }
        region
    };
    if to.extent == from.extent { (to, from) } else { (layers_as_rows(to), layers_as_rows(from)) }
}

/// The two sides of a copy between an image and a buffer.
fn image_and_buffer(
    queue: &Queue,
    (image, origin, region): (Arc<Memory>, In<usize>, In<usize>),
    (buffer, offset): (Arc<Memory>, usize),
) -> Result<(Operand, Operand)> {
    buffer.check_is_buffer()?;
    ensure!(
        image.image()?.image_type != ImageType::D1Buffer
            || !image.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, &buffer)),
        CL_INVALID_MEM_OBJECT,
        "the image was made from this buffer"
    );
    let pixels = image_region(&image, origin, region)?;
    let bytes = Region::new([offset, 0, 0], pixels.extent, 0, 0)?;
    Ok((Operand::new(queue, image, pixels)?, buffer_operand(queue, buffer, bytes)?))
}

#[apply(recordable)]
#[recorded_by(clCommandCopyImageToBufferKHR)]
fn clEnqueueCopyImageToBuffer(
    queue: Arc<Queue>,
    image: Arc<Memory>,
    buffer: Arc<Memory>,
    origin: In<usize>,
    region: In<usize>,
    offset: usize,
) -> Result<Command> {
    let (from, to) = image_and_buffer(&queue, (image, origin, region), (buffer, offset))?;
    Ok(Command::new(CL_COMMAND_COPY_IMAGE_TO_BUFFER, transfer::copy(to, from)?))
}

#[apply(recordable)]
#[recorded_by(clCommandCopyBufferToImageKHR)]
fn clEnqueueCopyBufferToImage(
    queue: Arc<Queue>,
    buffer: Arc<Memory>,
    image: Arc<Memory>,
    offset: usize,
    origin: In<usize>,
    region: In<usize>,
) -> Result<Command> {
    let (to, from) = image_and_buffer(&queue, (image, origin, region), (buffer, offset))?;
    Ok(Command::new(CL_COMMAND_COPY_BUFFER_TO_IMAGE, transfer::copy(to, from)?))
}

#[apply(recordable)]
#[recorded_by(clCommandFillImageKHR)]
fn clEnqueueFillImage(
    queue: Arc<Queue>,
    image: Arc<Memory>,
    colour: In<c_void>,
    origin: In<usize>,
    region: In<usize>,
) -> Result<Command> {
    let format = image.image()?.format;
    image.flags.check_is_mutable()?;
    let colour: Vec<u32> =
        colour.required("the colour")?.cast().iter(format.colour_components()).collect();
    let pixels = image_region(&image, origin, region)?;
    let work = transfer::fill(Operand::new(&queue, image, pixels)?, format.pack(&colour));
    Ok(Command::new(CL_COMMAND_FILL_IMAGE, work))
}

#[apply(create)]
fn clEnqueueMapImage(
    queue: Arc<Queue>,
    memory: Arc<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<*mut c_void> {
    let image = memory.image()?;
    let pixels = image_region(&memory, origin, region)?;
    let call = MapCall {
        command_type: CL_COMMAND_MAP_IMAGE,
        blocking,
        flags,
        events: (count, wait_list, event),
    };
    call.check_access(&memory)?;
    row_pitch.required("image_row_pitch")?.write(image.row_pitch);
    if image.image_type.has_slices() {
        slice_pitch.required("image_slice_pitch")?.write(image.slice_pitch);
    } else {
        slice_pitch.write(0);
    }
    call.run(&queue, &memory, pixels)
}
