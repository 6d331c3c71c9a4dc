//! Making images, and asking about them.

use trefoil_pipe::Transfer;

use super::argument::embedded;
use super::external::MemoryProperties;
use super::memory::check_host_pointer;
use super::prelude::*;
use crate::error::Error;

#[apply(create)]
fn clCreateImage(
    context: Arc<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    create_image(context, MemoryProperties::default(), flags, format, description.read(), host)
}

#[apply(create)]
fn clCreateImageWithProperties(
    context: Arc<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    let properties = MemoryProperties::read(&context, properties)?;
    create_image(context, properties, flags, format, description.read(), host)
}

#[apply(create)]
fn clCreateImage2D(
    context: Arc<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    let description = describe(ImageType::D2, [width, height, 1], row_pitch, 0);
    create_image(context, MemoryProperties::default(), flags, format, Some(description), host)
        .map_err(without_descriptor)
}

#[apply(create)]
fn clCreateImage3D(
    context: Arc<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    context.check_has_images()?;
    ensure!(depth > 1, CL_INVALID_IMAGE_SIZE, "clCreateImage3D needs a depth above 1");
    let description = describe(ImageType::D3, [width, height, depth], row_pitch, slice_pitch);
    create_image(context, MemoryProperties::default(), flags, format, Some(description), host)
        .map_err(without_descriptor)
}

fn describe(
    image_type: ImageType,
    size: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
) -> cl_image_desc {
    cl_image_desc {
        image_type: image_type as cl_mem_object_type,
        image_width: size[0],
        image_height: size[1],
        image_depth: size[2],
        image_array_size: 0,
        image_row_pitch: row_pitch,
        image_slice_pitch: slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    }
}

/// The old calls have no descriptor to blame.
fn without_descriptor(error: Error) -> Error {
    if error.code == CL_INVALID_IMAGE_DESCRIPTOR {
        Error { code: CL_INVALID_IMAGE_SIZE, ..error }
    } else {
        error
    }
}

fn create_image(
    context: Arc<Context>,
    MemoryProperties { words, external, is_addressed }: MemoryProperties,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: Option<cl_image_desc>,
    host: Out<c_void>,
) -> Result<Arc<Memory>> {
    context.check_has_images()?;
    ensure!(!is_addressed, CL_INVALID_PROPERTY, "only a buffer can have a device address");
    let flags = Flags::new(flags)?;
    let Some(format) = format.read() else {
        bail!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null")
    };
    let format = Format::new(format.image_channel_order, format.image_channel_data_type)?;
    let Some(description) = description else {
        bail!(CL_INVALID_IMAGE_DESCRIPTOR, "the descriptor is null")
    };
    let image = packed_image(&context, format, &description)?;
    ensure!(
        image.image_type.supports(format, flags.bits()),
        CL_IMAGE_FORMAT_NOT_SUPPORTED,
        "order {:#x} is not supported with this type of image and these flags",
        format.order
    );
    let pitches = (description.image_row_pitch, description.image_slice_pitch);
    let has_parent = !description.buffer.is_null() || image.image_type == ImageType::D1Buffer;
    if let Some(external) = external {
        ensure!(
            !has_parent,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "an imported image is made from no other object"
        );
        let image = image.with_pitches(pitches.0, pitches.1)?;
        return external.into_memory(
            context,
            MemoryKind::Image(image),
            flags,
            image.byte_size(),
            host,
            words,
        );
    }
    if has_parent {
        let parent = embedded::<Memory>(description.buffer)
            .map_err(|cause| Error { code: CL_INVALID_IMAGE_DESCRIPTOR, ..cause })?;
        context.check_owns(&parent)?;
        ensure!(
            flags.has_any(CL_MEM_IMMUTABLE_EXT) || !parent.flags.has_any(CL_MEM_IMMUTABLE_EXT),
            CL_INVALID_VALUE,
            "an image over an immutable object needs CL_MEM_IMMUTABLE_EXT too"
        );
        let inherited = flags.within(parent.flags)?;
        check_host_pointer(flags, host)?;
        let image = image_over(&parent, image, pitches.0)?;
        return Ok(parent.view(MemoryKind::Image(image), inherited, 0..image.byte_size(), words));
    }

    check_host_pointer(flags, host)?;
    ensure!(
        !host.is_null() || pitches == (0, 0),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "there are pitches but no host pointer"
    );
    let given = image.with_pitches(pitches.0, pitches.1)?;
    let image = if flags.has_any(CL_MEM_USE_HOST_PTR) { given } else { image };
    let (size, limit) = (image.byte_size(), context.max_allocation_size());
    ensure!(
        size <= limit,
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "the image needs {size} bytes, and the limit is {limit}"
    );
    let (to, from) = (image.whole()?, given.whole()?);
    let transfer = Transfer { to: to.layout, from: from.layout, extent: to.extent };
    let host = (!host.is_null()).then(|| (host.host_memory(given.byte_size()), transfer));
    Memory::new(context, MemoryKind::Image(image), flags, size, host, words)
}

/// The image that is described, without its pitches, if any device can have it.
fn packed_image(context: &Context, format: Format, description: &cl_image_desc) -> Result<Image> {
    let Some(image_type) = ImageType::new(description.image_type) else {
        bail!(CL_INVALID_IMAGE_DESCRIPTOR, "{:#x} is not a type of image", description.image_type);
    };
    ensure!(
        description.num_mip_levels == 0 && description.num_samples == 0,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "images have no mipmaps and no samples"
    );
    let rows = if image_type.has_rows() { description.image_height } else { 1 };
    let slices = match image_type {
        ImageType::D3 => description.image_depth,
        _ if image_type.is_array() => description.image_array_size,
        _ => 1,
    };
    let image = Image::packed(image_type, format, [description.image_width, rows, slices]);
    image.check_usable_in(context)?;
    Ok(image)
}

/// How `image` lies in the memory of a buffer or of another image.
fn image_over(parent: &Memory, image: Image, row_pitch: usize) -> Result<Image> {
    match (parent.kind, image.image_type) {
        (MemoryKind::Buffer, ImageType::D1Buffer | ImageType::D2) => {
            let image = image.with_pitches(row_pitch, 0)?;
            let size = image.byte_size();
            ensure!(
                size <= parent.size,
                CL_INVALID_IMAGE_SIZE,
                "the image needs {size} bytes, and the buffer has {}",
                parent.size
            );
            ensure!(
                !parent.flags.has_any(CL_MEM_USE_HOST_PTR)
                    || parent.host_address()?.is_multiple_of(image.format.pixel_size()),
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "the buffer's host pointer is not aligned to a pixel"
            );
            Ok(image)
        }
        (MemoryKind::Image(other), ImageType::D2) => {
            ensure!(
                (other.image_type, other.size) == (image.image_type, image.size)
                    && [0, other.row_pitch].contains(&row_pitch),
                CL_INVALID_IMAGE_DESCRIPTOR,
                "the descriptor differs from that of the image that it names"
            );
            ensure!(
                image.format.can_alias(other.format),
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "the format is not compatible with that of the other image"
            );
            Ok(Image { format: image.format, ..other })
        }
        _ => bail!(
            CL_INVALID_IMAGE_DESCRIPTOR,
            "an image of this type cannot be made from that memory object"
        ),
    }
}

#[apply(status)]
fn clGetSupportedImageFormats(
    context: Arc<Context>,
    flags: cl_mem_flags,
    image_type: cl_mem_object_type,
    capacity: cl_uint,
    formats: Out<cl_image_format>,
    count: Out<cl_uint>,
) -> Result<()> {
    Flags::new(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let Some(image_type) = ImageType::new(image_type) else {
        bail!(CL_INVALID_VALUE, "{image_type:#x} is not a type of image");
    };
    let of_gl = Format::depth_stencil().into_iter().filter(|_| context.gl.is_some());
    let supported: Vec<_> = (Format::all().chain(of_gl))
        .filter(|format| {
            let mut caps = context.devices.iter().filter_map(|device| device.caps().images);
            caps.any(|caps| format.suits(caps)) && image_type.supports(*format, flags)
        })
        .map(|format| cl_image_format {
            image_channel_order: format.order,
            image_channel_data_type: format.channel_type,
        })
        .collect();
    formats.write_list(capacity, count, &supported)
}

#[apply(query)]
fn clGetImageInfo(memory: Arc<Memory>, name: cl_image_info) -> Result<Info> {
    let image = memory.image()?;
    let Image { image_type, format, size: [width, rows, slices], samples, .. } = image;
    let as_told = |pitch: usize| pitch / format.pixel_size() * format.element_size();
    let size_if = |applies: bool, size: usize| Info::of(if applies { size } else { 0 });
    Ok(match name {
        CL_IMAGE_FORMAT => Info::of([format.order, format.channel_type]),
        CL_IMAGE_ELEMENT_SIZE => Info::of(format.element_size()),
        CL_IMAGE_ROW_PITCH => Info::of(as_told(image.row_pitch)),
        CL_IMAGE_SLICE_PITCH => size_if(image_type.has_slices(), as_told(image.slice_pitch)),
        CL_IMAGE_WIDTH => Info::of(width),
        CL_IMAGE_HEIGHT => size_if(image_type.has_rows(), rows),
        CL_IMAGE_DEPTH => size_if(image_type == ImageType::D3, slices),
        CL_IMAGE_ARRAY_SIZE => size_if(image_type.is_array(), slices / samples.max(1)),
        CL_IMAGE_BUFFER => Info::of(memory.parent.as_ref()),
        CL_IMAGE_NUM_MIP_LEVELS => Info::of(0u32),
        CL_IMAGE_NUM_SAMPLES => Info::of(samples as cl_uint),
        _ => return Err(Info::unknown(name)),
    })
}
