//! Bytes that end in their own hash.

use std::collections::TryReserveError;

pub fn seal(mut bytes: Vec<u8>) -> Result<Vec<u8>, TryReserveError> {
    let hash = blake3::hash(&bytes);
    bytes.try_reserve_exact(blake3::OUT_LEN)?;
    bytes.extend(hash.as_bytes());
    Ok(bytes)
}

/// What was sealed, unless it has been cut or altered since.
pub fn open(sealed: &[u8]) -> Option<&[u8]> {
    let (bytes, hash) = sealed.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(bytes) == *hash).then_some(bytes)
}

/// The hash of a value's bytes.
pub fn digest(value: &impl serde::Serialize) -> blake3::Hash {
    trefoil_util::encoding::feed(blake3::Hasher::new(), value).finalize()
}
