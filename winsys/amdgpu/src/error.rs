//! How a request to the kernel can fail.

use std::io;

/// A failure, sorted by what the caller can do about it. Each holds the action and its cause.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    OutOfMemory(String),
    /// The GPU was reset, or the card has gone.
    #[error("{0}")]
    DeviceLost(String),
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub fn failure(action: impl std::fmt::Display, cause: io::Error) -> Error {
    let message = format!("{action}: {cause}");
    match cause.raw_os_error() {
        Some(libc::ENOMEM | libc::ENOSPC) => Error::OutOfMemory(message),
        Some(libc::ECANCELED | libc::ENODEV | libc::ETIME | libc::ENODATA) => {
            Error::DeviceLost(message)
        }
        _ => Error::Failed(message),
    }
}
