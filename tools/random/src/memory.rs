//! The buffers of a launch: their contents, alignment and aliasing.

use std::hash::Hasher;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use crate::Result;
use crate::types::Type;

/// A buffer, and the host's memory that it may use.
pub struct Memory {
    pub buffer: Buffer<u8>,
    size: usize,
    /// It is declared after the buffer, so that it outlives it.
    _host: Vec<u8>,
}

impl Memory {
    /// With an `alignment`, the buffer uses host memory that is aligned to exactly that.
    pub fn new(context: &Context, contents: &[u8], alignment: Option<usize>) -> Result<Self> {
        let size = contents.len();
        let mut host = vec![0; size + 128];
        let start = host.as_ptr().align_offset(64) + alignment.unwrap_or(0);
        let bytes = &mut host[start..start + size];
        bytes.copy_from_slice(contents);
        let flags = if alignment.is_some() { CL_MEM_USE_HOST_PTR } else { CL_MEM_COPY_HOST_PTR };
        // SAFETY: the pointer and the size are of one slice, which outlives the buffer.
        let buffer = unsafe { Buffer::create(context, flags, size, bytes.as_mut_ptr().cast())? };
        Ok(Self { buffer, size, _host: host })
    }

    pub fn sub_buffer(&self, origin: usize) -> Result<Buffer<u8>> {
        // SAFETY: no host pointer is given.
        Ok(unsafe { self.buffer.create_sub_buffer(0, origin, self.size - origin)? })
    }

    /// Hashes the contents as elements of type `ty`. All NaNs count as the same.
    pub fn hash(&self, queue: &CommandQueue, ty: Type, digest: &mut impl Hasher) -> Result<()> {
        let mut bytes = vec![0; self.size];
        // SAFETY: the read blocks.
        unsafe { queue.enqueue_read_buffer(&self.buffer, CL_BLOCKING, 0, &mut bytes, &[])? };
        for element in bytes.chunks(ty.width) {
            let bits = element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let is_nan = ty.is_float() && bits & !ty.sign_bit() > ty.infinity();
            digest.write_u64(if is_nan { u64::MAX } else { bits });
        }
        Ok(())
    }
}

/// Integers are of all magnitudes. Floats are mostly near 1, so that their sums round.
pub fn contents(random: &mut fastrand::Rng, ty: Type, size: usize) -> Vec<u8> {
    let element = |_| {
        let bits = random.u64(..) >> (64 - 8 * ty.width);
        let exponent = ty.infinity();
        let unit = 1 << exponent.trailing_zeros();
        let bits = match random.u32(..16) {
            0..3 => bits,
            3 if ty.is_float() => bits & (ty.sign_bit() | if random.bool() { 0 } else { unit - 1 }),
            4 if ty.is_float() => bits & ty.sign_bit() | exponent,
            _ if ty.is_float() => {
                bits & !exponent | ((exponent / unit / 2 - 3 + random.u64(..12)) * unit)
            }
            _ => bits >> random.usize(..8 * ty.width),
        };
        bits.to_le_bytes().into_iter().take(ty.width)
    };
    (0..size / ty.width).flat_map(element).collect()
}
