//! What an object of OpenGL's is in OpenCL's terms, and in a driver's.

use opencl_sys::*;
use trefoil_pipe::GlObject;
use trefoil_winsys_gl::{self as gl, Channels, Number, Object, Target};

use crate::core::{Context, Format, Image, ImageType, MemoryKind};
use crate::error::Result;

pub fn kind_of(context: &Context, object: &Object) -> Result<MemoryKind> {
    let Some(format) = object.format else { return Ok(MemoryKind::Buffer) };
    context.check_has_images()?;
    let ([width, height, depth], samples) = (object.size, object.samples);
    let (image_type, size) = match object.target {
        Target::TextureBuffer => (ImageType::D1Buffer, [width, 1, 1]),
        Target::D1 => (ImageType::D1, [width, 1, 1]),
        Target::D1Array => (ImageType::D1Array, [width, 1, height]),
        Target::D2Array | Target::D2MultisampleArray => {
            (ImageType::D2Array, [width, height, depth * samples.max(1)])
        }
        Target::D3 => (ImageType::D3, object.size),
        _ => (ImageType::D2, [width, height, samples.max(1)]),
    };
    let image = Image { samples, ..Image::packed(image_type, format_of(format)?, size) };
    ensure!(
        image_type.supports(image.format, 0),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "only 2D textures and their arrays can be shared as depth images"
    );
    image.check_usable_in(context)?;
    Ok(MemoryKind::Image(image))
}

fn format_of(gl::Format { channels, number, bits, .. }: gl::Format) -> Result<Format> {
    let order = match channels {
        Channels::R => CL_R,
        Channels::Rg => CL_RG,
        Channels::Rgba => CL_RGBA,
        Channels::Bgra => CL_BGRA,
        Channels::Srgba => CL_sRGBA,
        Channels::Rgb10A2 => return Format::new(CL_ABGR, CL_UNORM_INT_2_101010_EXT),
        Channels::Depth => CL_DEPTH,
        Channels::DepthStencil => {
            return Ok(Format::depth_stencil()[usize::from(number == Number::Float)]);
        }
    };
    let channel_type = match (number, bits) {
        (Number::Unorm, 8) => CL_UNORM_INT8,
        (Number::Unorm, _) => CL_UNORM_INT16,
        (Number::Snorm, 8) => CL_SNORM_INT8,
        (Number::Snorm, _) => CL_SNORM_INT16,
        (Number::Int, 8) => CL_SIGNED_INT8,
        (Number::Int, 16) => CL_SIGNED_INT16,
        (Number::Int, _) => CL_SIGNED_INT32,
        (Number::Uint, 8) => CL_UNSIGNED_INT8,
        (Number::Uint, 16) => CL_UNSIGNED_INT16,
        (Number::Uint, _) => CL_UNSIGNED_INT32,
        (Number::Float, 16) => CL_HALF_FLOAT,
        (Number::Float, _) => CL_FLOAT,
    };
    Format::new(order, channel_type)
}

/// It gives `None` for the objects that drivers are not asked to copy.
pub fn for_driver(object: &Object) -> Option<GlObject> {
    let (target, face) = match object.target {
        Target::Buffer => (None, 0),
        Target::CubeFace(face) => (Some(object.target.binding()), face),
        Target::D2 | Target::Rectangle | Target::D3 | Target::Renderbuffer => {
            (Some(object.target.binding()), 0)
        }
        _ => return None,
    };
    let is_plain =
        |it: gl::Format| matches!(it.channels, Channels::R | Channels::Rg | Channels::Rgba);
    let [_, rows, slices] = object.size;
    object.format.is_none_or(is_plain).then(|| GlObject {
        name: object.name,
        target,
        level: object.level as u32,
        face,
        extent: [object.byte_size() / rows / slices, rows, slices],
    })
}
