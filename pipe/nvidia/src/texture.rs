//! Textures over the images that a launch samples.

use std::sync::{Arc, Mutex, PoisonError};

use trefoil_compiler::abi::{ImageArgument, SamplerArgument};
use trefoil_util::debug;
use trefoil_winsys_cuda::{Addressing, Channel, Context, Texture, TextureView};

/// A buffer may have any number of images made over it in its life.
const MOST_KEPT: usize = 32;

/// Those of one resource, the oldest first. `None` stands for a view that the card refused.
#[derive(Default)]
pub struct Textures(Mutex<Vec<(TextureView, Option<Arc<Texture>>)>>);

impl Textures {
    /// Without one, the kernel samples the image by itself.
    pub fn get(
        &self,
        context: &Arc<Context>,
        image: ImageArgument,
        sampler: SamplerArgument,
    ) -> Option<Arc<Texture>> {
        let view = view_of(image, sampler)?;
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, texture)) = kept.iter().find(|(known, _)| *known == view) {
            return texture.clone();
        }
        let texture = Texture::new(context, view)
            .inspect_err(|error| debug!(Devices, "no texture for {image:?}: {error}"))
            .ok()
            .map(Arc::new);
        if kept.len() == MOST_KEPT {
            kept.remove(0);
        }
        kept.push((view, texture.clone()));
        texture
    }
}

/// The numbers are those of OpenCL C's `CLK_*` constants.
fn view_of(image: ImageArgument, sampler: SamplerArgument) -> Option<TextureView> {
    let (channel, gives_integers) = match image.channel_type {
        0x10d0 => (Channel::I8, false),
        0x10d1 => (Channel::I16, false),
        0x10d2 => (Channel::U8, false),
        0x10d3 => (Channel::U16, false),
        0x10d7 => (Channel::I8, true),
        0x10d8 => (Channel::I16, true),
        0x10d9 => (Channel::I32, true),
        0x10da => (Channel::U8, true),
        0x10db => (Channel::U16, true),
        0x10dc => (Channel::U32, true),
        0x10dd => (Channel::F16, false),
        0x10de => (Channel::F32, false),
        _ => return None,
    };
    // The kernel puts the channels in order.
    let channel_count = match image.channel_order {
        // R, A, INTENSITY, LUMINANCE and DEPTH
        0x10b0 | 0x10b1 | 0x10b8 | 0x10b9 | 0x10bd => 1,
        // RG and RA
        0x10b2 | 0x10b3 => 2,
        // RGBA, BGRA, ARGB and ABGR
        0x10b5..=0x10b7 | 0x10c3 => 4,
        _ => return None,
    };
    Some(TextureView {
        address: image.address,
        size: [image.width, image.height],
        row_pitch: image.row_pitch,
        channel,
        channel_count,
        gives_integers,
        addressing: match sampler.bits & 0xe {
            4 => Addressing::Border,
            6 => Addressing::Wrap,
            8 => Addressing::Mirror,
            _ => Addressing::Clamp,
        },
        normalizes_coordinates: sampler.bits & 0x1 != 0,
        interpolates: sampler.bits & 0x20 != 0,
    })
}
