//! Images, which kernels reach only through descriptors.
//!
//! An image with memory of its own is a [`Texture`]. One over linear memory is described as it lies,
//! if the hardware takes its address and its pitches. Otherwise kernels work on a *shadow*: a texture
//! that is filled before each launch, and copied back after one that may have written it.

mod blit;
mod format;
mod texture;

use std::any::Any;
use std::sync::Arc;

use trefoil_abi::ImageKind;
use trefoil_abi::launch::ImageArgument;
use trefoil_hardware_amd::image::{Dimension, Surface, View};
use trefoil_pipe::{
    Binding, Image, ImageDescription, Launch, Layout, Resource, ResourceUse, Result, Transfer,
};
use trefoil_util::debug;

pub use self::blit::SOURCE;
pub use self::texture::Texture;
use crate::card::Card;
use crate::context::AmdContext;
use crate::program::AmdProgram;
use crate::resource::AmdResource;

pub struct AmdImage {
    argument: ImageArgument,
    resource: Arc<dyn Resource>,
    shadow: Option<Shadow>,
}

pub struct Shadow {
    texture: Arc<dyn Resource>,
    /// The copy of all pixels into it.
    fill: Transfer,
}

impl AmdImage {
    pub fn new(
        card: &Card,
        description: ImageDescription,
        resource: &Arc<dyn Resource>,
        layout: Layout,
    ) -> Result<Self> {
        let (descriptor, shadow) = match describe(card, description, resource, layout) {
            Some(descriptor) => (descriptor, None),
            None => {
                debug!(Devices, "launches will copy an image with {layout:?}, which is unaligned");
                let own = Layout { offset: 0, ..layout };
                let texture = AmdResource::of_texture(Texture::new(card, description, own)?);
                let descriptor = describe(card, description, &texture, own);
                let fill = Transfer { to: own, from: layout, extent: description.extent() };
                (descriptor.expect("a texture has a surface"), Some(Shadow { texture, fill }))
            }
        };
        let argument = ImageArgument { descriptor, ..description.argument() };
        Ok(Self { argument, resource: resource.clone(), shadow })
    }

    /// The image that is bound and its shadow, if it has one.
    pub fn shadowed(binding: &Binding<dyn Image>) -> Option<(&Self, &Shadow)> {
        let image: &dyn Any = binding.object.as_ref();
        let image: &Self = image.downcast_ref().expect("the image is this driver's");
        Some((image, image.shadow.as_ref()?))
    }
}

impl Image for AmdImage {
    fn argument(&self) -> ImageArgument {
        self.argument
    }
}

fn describe(
    card: &Card,
    description: ImageDescription,
    resource: &Arc<dyn Resource>,
    layout: Layout,
) -> Option<[u32; 8]> {
    let address = resource.address() + layout.offset as u64;
    let view = View { generation: card.generation(), address, format: format::of(description) };
    if let Some(texture) = AmdResource::texture(resource) {
        return Some(view.image(&texture.surface));
    }
    if description.kind == ImageKind::D1Buffer {
        return Some(view.buffer(description.size[0]));
    }
    let is_aligned = address.is_multiple_of(Surface::ALIGNMENT.into());
    linear_surface(card, description, layout).filter(|_| is_aligned).map(|it| view.image(&it))
}

fn linear_surface(card: &Card, description: ImageDescription, layout: Layout) -> Option<Surface> {
    let pitches = [layout.row_pitch, layout.slice_pitch].map(|pitch| pitch as u64);
    let ImageDescription { kind, size, pixel_size, .. } = description;
    Surface::linear(card.generation(), dimension(kind), size, pixel_size, pitches)
}

fn dimension(kind: ImageKind) -> Dimension {
    match kind {
        ImageKind::D1 | ImageKind::D1Buffer | ImageKind::D2 | ImageKind::D2Depth => Dimension::D2,
        ImageKind::D1Array | ImageKind::D2Array | ImageKind::D2ArrayDepth => Dimension::D2Array,
        ImageKind::D2Msaa | ImageKind::D2ArrayMsaa => Dimension::D2Array,
        ImageKind::D2MsaaDepth | ImageKind::D2ArrayMsaaDepth => Dimension::D2Array,
        ImageKind::D3 => Dimension::D3,
    }
}

impl AmdContext {
    /// Records a launch, and the copies that its images' shadows need.
    pub fn launch_with_shadows(&mut self, launch: Launch<'_>) -> Result<()> {
        let shadowed = |binding| Some((binding, AmdImage::shadowed(binding)?));
        let shadowed = launch.images.iter().filter_map(shadowed);
        if shadowed.clone().next().is_none() {
            return self.record_launch(launch);
        }
        let written = &AmdProgram::kernel(&launch).written_images;
        let mut resources = launch.resources.to_vec();
        for (binding, (image, shadow)) in shadowed.clone() {
            self.copy_resources(&shadow.texture, &image.resource, shadow.fill)?;
            let is_written = written.contains(&binding.offset);
            resources.push(ResourceUse { is_written, ..ResourceUse::any(shadow.texture.clone()) });
        }
        self.record_launch(Launch { resources: &resources, ..launch })?;
        for (_, (image, shadow)) in shadowed.filter(|(it, _)| written.contains(&it.offset)) {
            let Transfer { to, from, extent } = shadow.fill;
            let back = Transfer { to: from, from: to, extent };
            self.copy_resources(&image.resource, &shadow.texture, back)?;
        }
        Ok(())
    }
}
