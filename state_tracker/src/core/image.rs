//! The shape of an image, and how its pixels lie in its storage.

use std::ops::Range;

use opencl_sys::*;
use trefoil_abi::ImageKind;
use trefoil_pipe::{ImageCaps, ImageDescription, Layout};

use super::{Context, Device, Flags, Format, Region};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ImageType {
    D1 = CL_MEM_OBJECT_IMAGE1D,
    D1Array = CL_MEM_OBJECT_IMAGE1D_ARRAY,
    D1Buffer = CL_MEM_OBJECT_IMAGE1D_BUFFER,
    D2 = CL_MEM_OBJECT_IMAGE2D,
    D2Array = CL_MEM_OBJECT_IMAGE2D_ARRAY,
    D3 = CL_MEM_OBJECT_IMAGE3D,
}

impl ImageType {
    pub fn new(value: cl_mem_object_type) -> Option<Self> {
        use ImageType::*;
        [D1, D1Array, D1Buffer, D2, D2Array, D3].into_iter().find(|known| *known as u32 == value)
    }

    pub fn has_rows(self) -> bool {
        matches!(self, Self::D2 | Self::D2Array | Self::D3)
    }

    /// Whether there are slices or layers.
    pub fn has_slices(self) -> bool {
        self.is_array() || self == Self::D3
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array)
    }

    /// Whether such an image can have the format, for the kernels' access that the flags give.
    pub fn supports(self, format: Format, flags: cl_mem_flags) -> bool {
        let fits = match self {
            Self::D2 | Self::D2Array => true,
            // No GPU reads a packed short from a buffer.
            Self::D1Buffer if format.is_packed() => format.pixel_size() == 4,
            _ => !format.is_depth(),
        };
        // As in the specification's tables, CL_MEM_READ_WRITE asks only that one of the two works.
        let must_write = flags & (CL_MEM_WRITE_ONLY | CL_MEM_KERNEL_READ_AND_WRITE) != 0;
        fits && (format.kernels_can_write() || !must_write)
    }

    fn max_size(self, caps: ImageCaps) -> [u32; 3] {
        let side = caps.max_2d_size;
        match self {
            Self::D1 => [side, 1, 1],
            Self::D1Array => [side, 1, caps.max_array_size],
            Self::D1Buffer => [caps.max_buffer_size, 1, 1],
            Self::D2 => [side, side, 1],
            Self::D2Array => [side, side, caps.max_array_size],
            Self::D3 => [caps.max_3d_size; 3],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub image_type: ImageType,
    pub format: Format,
    /// The pixels in a row, the rows, and the slices or layers. The layers of a 1D array count as
    /// slices.
    pub size: [usize; 3],
    /// Zero unless it is a multisample image. Each sample of each layer then counts as a slice.
    pub samples: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Image {
    /// An image without gaps. The pitches saturate if no device could hold it.
    pub fn packed(image_type: ImageType, format: Format, size: [usize; 3]) -> Self {
        let row_pitch = size[0].saturating_mul(format.pixel_size());
        let slice_pitch = row_pitch.saturating_mul(size[1]);
        Self { image_type, format, size, samples: 0, row_pitch, slice_pitch }
    }

    /// The same image in the application's memory. A pitch of zero means that there is no gap.
    pub fn with_pitches(self, row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        let row_pitch = if row_pitch == 0 { self.row_pitch } else { row_pitch };
        ensure!(
            (self.row_pitch..=u32::MAX as usize).contains(&row_pitch)
                && row_pitch.is_multiple_of(self.format.pixel_size()),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "a row pitch of {row_pitch} is not a whole number of pixels that holds a row"
        );
        let slice = row_pitch * self.size[1];
        let is_given = slice_pitch != 0 && self.image_type.has_slices();
        let slice_pitch = if is_given { slice_pitch } else { slice };
        ensure!(
            slice_pitch >= slice && slice_pitch.is_multiple_of(row_pitch),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "a slice pitch of {slice_pitch} is not a whole number of rows that holds a slice"
        );
        Ok(Self { row_pitch, slice_pitch, ..self })
    }

    /// The bytes that the image takes. The result saturates if it is too large.
    pub fn byte_size(self) -> usize {
        self.slice_pitch.saturating_mul(self.size[2])
    }

    /// Checks that some device of a context with images can have it.
    pub fn check_usable_in(self, context: &Context) -> Result<()> {
        let devices = context.devices.iter().filter(|device| device.has_images());
        devices.map(|device| self.check_usable_on(device)).reduce(Result::or).unwrap_or(Ok(()))
    }

    pub fn check_usable_on(self, device: &Device) -> Result<()> {
        let Some(caps) = device.caps().images else {
            bail!(CL_INVALID_OPERATION, "{} has no images", device.name());
        };
        ensure!(
            self.format.suits(caps),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "{} has no images of type {:#x}",
            device.name(),
            self.format.channel_type
        );
        let stored_as = if self.samples > 0 { ImageType::D2Array } else { self.image_type };
        let max = stored_as.max_size(caps);
        ensure!(
            self.size.iter().zip(max).all(|(size, max)| (1..=max as usize).contains(size)),
            CL_INVALID_IMAGE_SIZE,
            "an image of {:?} pixels is empty or larger than the {max:?} of {}",
            self.size,
            device.name()
        );
        Ok(())
    }

    /// Whether the image has the alignment that a device is fastest with, and no more gaps than that needs.
    pub fn is_aligned(self, device: &Device, address: usize) -> bool {
        let alignment = device.caps().images.map_or(1, |caps| caps.alignment as usize);
        let row_pitch = (self.size[0] * self.format.pixel_size()).next_multiple_of(alignment);
        let is_tight = (self.row_pitch, self.slice_pitch) == (row_pitch, row_pitch * self.size[1]);
        alignment == 1
            || address.is_multiple_of(alignment) && (is_tight || self.size[1..] == [1, 1])
    }

    pub fn whole(self) -> Result<Region> {
        self.pixels([0; 3], self.size)
    }

    /// The bytes of an origin and a region, as the API gives them.
    pub fn region(self, mut origin: [usize; 3], mut region: [usize; 3]) -> Result<Region> {
        ensure!(
            self.samples == 0 && !self.format.has_stencil(),
            CL_INVALID_OPERATION,
            "only kernels can read a multisample or a depth-stencil image"
        );
        if self.image_type == ImageType::D1Array {
            origin.swap(1, 2);
            region.swap(1, 2);
        }
        self.pixels(origin, region)
    }

    fn pixels(self, origin: [usize; 3], count: [usize; 3]) -> Result<Region> {
        ensure!(
            (0..3).all(|axis| origin[axis].saturating_add(count[axis]) <= self.size[axis]),
            CL_INVALID_VALUE,
            "{count:?} pixels at {origin:?} lie outside an image of {:?}",
            self.size
        );
        let bytes = |[x, y, z]: [usize; 3]| [x * self.format.pixel_size(), y, z];
        Region::new(bytes(origin), bytes(count), self.row_pitch, self.slice_pitch)
    }

    /// The OpenCL C type that takes this image.
    pub fn kind(self) -> ImageKind {
        match (self.image_type, self.format.is_depth()) {
            (ImageType::D2, false) if self.samples > 0 => ImageKind::D2Msaa,
            (ImageType::D2, true) if self.samples > 0 => ImageKind::D2MsaaDepth,
            (ImageType::D2Array, false) if self.samples > 0 => ImageKind::D2ArrayMsaa,
            (ImageType::D2Array, true) if self.samples > 0 => ImageKind::D2ArrayMsaaDepth,
            (ImageType::D1, _) => ImageKind::D1,
            (ImageType::D1Array, _) => ImageKind::D1Array,
            (ImageType::D1Buffer, _) => ImageKind::D1Buffer,
            (ImageType::D2, false) => ImageKind::D2,
            (ImageType::D2, true) => ImageKind::D2Depth,
            (ImageType::D2Array, false) => ImageKind::D2Array,
            (ImageType::D2Array, true) => ImageKind::D2ArrayDepth,
            (ImageType::D3, _) => ImageKind::D3,
        }
    }

    /// Checks that a kernel's argument with this access may take the image.
    pub fn check_access(self, flags: Flags, access: trefoil_abi::Access) -> Result<()> {
        use trefoil_abi::Access::*;
        ensure!(
            access == WriteOnly || !flags.has_any(CL_MEM_WRITE_ONLY),
            CL_INVALID_ARG_VALUE,
            "the kernel reads an image that was made with CL_MEM_WRITE_ONLY"
        );
        ensure!(
            access == ReadOnly || flags.kernels_may_write(),
            CL_INVALID_ARG_VALUE,
            "the kernel writes an image that was made with CL_MEM_READ_ONLY or is immutable"
        );
        ensure!(
            access == ReadOnly || self.format.kernels_can_write(),
            CL_INVALID_ARG_VALUE,
            "kernels can only read images of order {:#x}",
            self.format.order
        );
        Ok(())
    }

    pub fn description(self) -> ImageDescription {
        ImageDescription {
            kind: self.kind(),
            size: self.size.map(|pixels| pixels as u32),
            samples: self.samples as u32,
            // OpenCL C gives the CLK_* constants the values of the API's.
            channel_order: self.format.order,
            channel_type: self.format.channel_type,
            pixel_size: self.format.pixel_size() as u32,
        }
    }

    pub fn layout(self, offset: usize) -> Layout {
        Layout { offset, row_pitch: self.row_pitch, slice_pitch: self.slice_pitch }
    }

    /// Whether `range` lies in one row, and just below the box that is given, in the same slice.
    pub fn continues(self, above: Region, range: &Range<usize>) -> bool {
        let ([length, rows, _], start) = (above.extent, above.layout.offset);
        range.start == start + rows * self.row_pitch
            && range.len() == length
            && start % self.row_pitch + length <= self.size[0] * self.format.pixel_size()
            && range.start % self.slice_pitch / self.row_pitch < self.size[1]
            && range.start / self.slice_pitch == start / self.slice_pitch
    }
}
