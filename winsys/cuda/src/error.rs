//! How a call into CUDA can fail.

/// A failure, sorted by what the caller can do about it. Each holds the call and CUDA's message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    OutOfMemory(String),
    /// The driver refused the PTX.
    #[error("{0}")]
    BadCode(String),
    /// The context has failed for good, or CUDA has shut down.
    #[error("{0}")]
    ContextLost(String),
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;
