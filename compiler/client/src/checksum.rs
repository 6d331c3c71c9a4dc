//! Bytes that end in their own hash.

pub fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    let hash = blake3::hash(&bytes);
    bytes.extend(hash.as_bytes());
    bytes
}

/// What was sealed, unless it has been cut or altered since.
pub fn open(sealed: &[u8]) -> Option<&[u8]> {
    let (bytes, hash) = sealed.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(bytes) == *hash).then_some(bytes)
}

/// The hash of a value's serialised form.
pub fn digest(value: &impl serde::Serialize) -> blake3::Hash {
    blake3::hash(&encode(value))
}

pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("derived serialisers do not fail")
}
