//! Copies whose size the application decides. `Vec`'s own ways end the process if memory runs out.

use std::collections::TryReserveError;

pub fn copy<T: Copy>(items: &[T]) -> Result<Vec<T>, TryReserveError> {
    concat(&[items])
}

pub fn concat<T: Copy>(parts: &[&[T]]) -> Result<Vec<T>, TryReserveError> {
    let mut whole = Vec::new();
    whole.try_reserve_exact(parts.iter().map(|part| part.len()).sum())?;
    parts.iter().for_each(|part| whole.extend_from_slice(part));
    Ok(whole)
}
