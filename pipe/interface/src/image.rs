//! Images and samplers, which a screen makes and a launch binds.
//!
//! The defaults need no hardware: an image is linear memory and a sampler is its bits, and the
//! built-in library does the addressing, the filtering and the conversion of formats.

use std::any::Any;
use std::sync::Arc;

use trefoil_abi::ImageKind;
use trefoil_abi::launch::{ImageArgument, SamplerArgument};

use crate::{Extent, Layout, Resource};

/// What an image is, apart from where its pixels lie.
#[derive(Clone, Copy, Debug)]
pub struct ImageDescription {
    pub kind: ImageKind,
    /// The pixels in a row, the rows, and the slices or layers. A 1D array's layers come third too.
    pub size: [u32; 3],
    /// Zero unless it is a multisample image. Each sample of each layer then counts as a slice.
    pub samples: u32,
    /// The order of its channels, as a [`clk`](trefoil_abi::clk) constant.
    pub channel_order: u32,
    /// The type of its channels, as a [`clk`](trefoil_abi::clk) constant.
    pub channel_type: u32,
    pub pixel_size: u32,
}

impl ImageDescription {
    /// The bytes in a row, the rows, and the slices.
    pub fn extent(self) -> Extent {
        let [width, height, depth] = self.size;
        [width * self.pixel_size, height, depth].map(|count| count as usize)
    }

    pub fn byte_size(self, layout: Layout) -> usize {
        layout.slice_pitch * self.size[2] as usize
    }

    /// The argument for such an image, but for where it lies.
    pub fn argument(self) -> ImageArgument {
        let Self { size: [width, height, depth], channel_order, channel_type, samples, .. } = self;
        ImageArgument {
            width,
            height,
            depth,
            channel_order,
            channel_type,
            samples,
            ..Default::default()
        }
    }
}

/// The pixels of a resource, in the form in which one screen's kernels read and write them.
///
/// An image keeps its resource alive. Its contents are that resource's bytes: it shows what earlier
/// commands wrote there, by any means, and later commands see what a kernel wrote through it.
/// Several images may lie over the same bytes, and several contexts may use one image at once.
pub trait Image: Any + Send + Sync {
    /// What stands for the image in a kernarg segment. It never changes.
    fn argument(&self) -> ImageArgument;
}

/// A way to address and filter any image of its screen. Several contexts may use it at once.
pub trait Sampler: Any + Send + Sync {
    /// What stands for the sampler in a kernarg segment. It never changes.
    fn argument(&self) -> SamplerArgument;
}

/// The image or the sampler that a launch gives to one of its kernel's arguments.
pub struct Binding<T: ?Sized> {
    /// The argument's [offset](trefoil_abi::Argument::offset), by which compiled code names it.
    pub offset: u32,
    pub object: Arc<T>,
}

impl<T: ?Sized> Clone for Binding<T> {
    fn clone(&self) -> Self {
        Self { offset: self.offset, object: self.object.clone() }
    }
}

impl<T: ?Sized> Binding<T> {
    /// Finds what is bound to the argument at `offset`.
    pub fn find(bindings: &[Self], offset: u32) -> Option<&Arc<T>> {
        bindings.iter().find(|binding| binding.offset == offset).map(|binding| &binding.object)
    }
}

/// The default image, which library code reads and writes row by row.
pub struct LinearImage {
    argument: ImageArgument,
    _resource: Arc<dyn Resource>,
}

impl LinearImage {
    pub fn new(
        description: ImageDescription,
        resource: &Arc<dyn Resource>,
        layout: Layout,
    ) -> Self {
        let argument = ImageArgument {
            address: resource.address() + layout.offset as u64,
            slice_pitch: layout.slice_pitch as u64,
            // Only an image of one row can have a longer pitch, and it never uses it.
            row_pitch: layout.row_pitch as u32,
            ..description.argument()
        };
        Self { argument, _resource: resource.clone() }
    }
}

impl Image for LinearImage {
    fn argument(&self) -> ImageArgument {
        self.argument
    }
}

/// The default sampler, whose bits library code interprets.
pub struct LibrarySampler {
    pub bits: u32,
}

impl Sampler for LibrarySampler {
    fn argument(&self) -> SamplerArgument {
        SamplerArgument { bits: self.bits }
    }
}
