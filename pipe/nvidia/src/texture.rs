//! Textures over the images that a launch samples.

use std::sync::{Arc, Mutex, PoisonError};

use trefoil_abi::clk;
use trefoil_abi::launch::{ImageArgument, SamplerArgument};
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

fn view_of(image: ImageArgument, sampler: SamplerArgument) -> Option<TextureView> {
    let (channel, gives_integers) = match image.channel_type {
        clk::SNORM_INT8 => (Channel::I8, false),
        clk::SNORM_INT16 => (Channel::I16, false),
        clk::UNORM_INT8 => (Channel::U8, false),
        clk::UNORM_INT16 => (Channel::U16, false),
        clk::SIGNED_INT8 => (Channel::I8, true),
        clk::SIGNED_INT16 => (Channel::I16, true),
        clk::SIGNED_INT32 => (Channel::I32, true),
        clk::UNSIGNED_INT8 => (Channel::U8, true),
        clk::UNSIGNED_INT16 => (Channel::U16, true),
        clk::UNSIGNED_INT32 => (Channel::U32, true),
        clk::HALF_FLOAT => (Channel::F16, false),
        clk::FLOAT => (Channel::F32, false),
        _ => return None,
    };
    // The kernel puts the channels in order.
    let channel_count = match image.channel_order {
        clk::R | clk::A | clk::INTENSITY | clk::LUMINANCE | clk::DEPTH => 1,
        clk::RG | clk::RA => 2,
        clk::RGBA | clk::BGRA | clk::ARGB | clk::ABGR => 4,
        _ => return None,
    };
    Some(TextureView {
        address: image.address,
        size: [image.width, image.height],
        row_pitch: image.row_pitch,
        channel,
        channel_count,
        gives_integers,
        addressing: match sampler.bits & clk::ADDRESS_MASK {
            clk::ADDRESS_CLAMP => Addressing::Border,
            clk::ADDRESS_REPEAT => Addressing::Wrap,
            clk::ADDRESS_MIRRORED_REPEAT => Addressing::Mirror,
            _ => Addressing::Clamp,
        },
        normalizes_coordinates: sampler.bits & clk::NORMALIZED_COORDS != 0,
        interpolates: sampler.bits & clk::FILTER_LINEAR != 0,
    })
}
