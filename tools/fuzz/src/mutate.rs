//! Damage that knows nothing of a format.

use std::ops::Range;

use fastrand::Rng;

pub fn pick<'a, T>(choices: &'a [T], random: &mut Rng) -> &'a T {
    &choices[random.usize(..choices.len())]
}

/// Mostly one.
pub fn few(random: &mut Rng) -> u32 {
    1 + random.u8(1..).leading_zeros()
}

/// Mostly small, or near a power of two.
pub fn number(random: &mut Rng) -> u64 {
    match random.u32(..4) {
        0 => random.u64(..),
        1 => random.u64(..20),
        _ => (1u64 << random.u32(..64)).wrapping_add_signed(random.i64(-1..2)),
    }
}

/// Changes `bytes` at a place within `places`.
pub fn bytes(bytes: &mut Vec<u8>, places: Range<usize>, random: &mut Rng) {
    let places = places.start..places.end.min(bytes.len());
    if places.is_empty() {
        return bytes.push(random.u8(..));
    }
    let at = random.usize(places);
    let run = at..bytes.len().min(at + random.usize(1..9));
    match random.u32(..16) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(run)),
        2 => drop(bytes.splice(at..at, bytes[run].to_vec())),
        3 => bytes[run.clone()].copy_from_slice(&number(random).to_le_bytes()[..run.len()]),
        // A long number, as postcard writes them.
        4 | 5 => drop(bytes.splice(at..at, vec![random.u8(128..); run.len()])),
        6..9 => bytes[at] = *pick(&[0, 1, 0x7f, 0x80, 0xff], random),
        9..12 => bytes[at] = random.u8(..),
        _ => bytes[at] ^= 1 << random.u32(..8),
    }
}
