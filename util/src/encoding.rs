//! Values as bytes. They may hold whole programs, so a lack of memory is an error here.

use std::collections::TryReserveError;
use std::{hint, io};

use postcard::ser_flavors::Size;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::heap;

const PLAIN: &str = "plain data can be encoded";

/// The parts of `head`, and then the value.
pub fn encode(head: &[&[u8]], value: &impl Serialize) -> Result<Vec<u8>, TryReserveError> {
    let mut bytes = heap::concat(head)?;
    bytes
        .try_reserve_exact(postcard::serialize_with_flavor(value, Size::default()).expect(PLAIN))?;
    Ok(postcard::to_io(value, bytes).expect(PLAIN))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    // Serde cannot report a failed allocation, so the room that it will take is tried first.
    hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes.len())?;
    postcard::from_bytes(bytes).map_err(io::Error::other)
}

/// Gives a value's bytes to a writer that cannot fail, such as a hasher.
pub fn feed<W: io::Write>(writer: W, value: &impl Serialize) -> W {
    postcard::to_io(value, writer).expect(PLAIN)
}
