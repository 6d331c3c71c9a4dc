//! Rows of pixels in linear memory, as the texture units sample them.

use std::ffi::c_uint;
use std::sync::Arc;

use crate::api::{ResourceDescriptor, TextureDescriptor, call_in};
use crate::{Context, Result};

const PITCH_2D: c_uint = 3;
const READ_AS_INTEGER: c_uint = 0x1;
const NORMALIZED_COORDINATES: c_uint = 0x2;

/// `CUarray_format`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    U8 = 0x01,
    U16 = 0x02,
    U32 = 0x03,
    I8 = 0x08,
    I16 = 0x09,
    I32 = 0x0a,
    F16 = 0x10,
    F32 = 0x20,
}

/// `CUaddress_mode`. The border is all zeroes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TextureView {
    pub address: u64,
    pub size: [u32; 2],
    pub row_pitch: u32,
    pub channel: Channel,
    pub channel_count: u32,
    /// If not, integer channels are scaled to floats of at most 1.
    pub gives_integers: bool,
    pub addressing: Addressing,
    pub normalizes_coordinates: bool,
    pub interpolates: bool,
}

pub struct Texture {
    context: Arc<Context>,
    handle: u64,
}

impl Texture {
    /// It fails if the view's address or pitch is not aligned as the card needs.
    pub fn new(context: &Arc<Context>, view: TextureView) -> Result<Self> {
        let resource = ResourceDescriptor {
            kind: PITCH_2D,
            address: view.address,
            format: view.channel as c_uint,
            channel_count: view.channel_count,
            size: view.size.map(|pixels| pixels as usize),
            pitch: view.row_pitch as usize,
            ..Default::default()
        };
        let flag = |is_set: bool, bit: c_uint| if is_set { bit } else { 0 };
        let sampling = TextureDescriptor {
            addressing: [view.addressing as c_uint; 3],
            filter: view.interpolates.into(),
            flags: flag(view.gives_integers, READ_AS_INTEGER)
                | flag(view.normalizes_coordinates, NORMALIZED_COORDINATES),
            ..Default::default()
        };
        let mut handle = 0;
        call_in!(context, cuTexObjectCreate(&mut handle, &resource, &sampling, std::ptr::null()))?;
        Ok(Self { context: context.clone(), handle })
    }

    /// What a kernel's `tex` instruction takes. It is never zero.
    pub fn handle(&self) -> u64 {
        self.handle
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        let _ = call_in!(self.context, cuTexObjectDestroy(self.handle));
    }
}
