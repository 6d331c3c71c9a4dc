//! What the platform asks of the compiler, and what it gets back.

use std::collections::TryReserveError;

use serde::{Deserialize, Serialize};
use trefoil_abi::{Segment, Variables};
use trefoil_util::heap;

use crate::spirv::Spirv;
use crate::{CodeOptions, Executable};

/// What a front end reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Source(Source),
    Spirv(Spirv),
}

impl Input {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Source(Source { text, headers }) => {
                text.len() + headers.iter().map(|header| header.text.len()).sum::<usize>()
            }
            Self::Spirv(module) => module.size(),
        }
    }
}

impl From<&Source> for Input {
    fn from(source: &Source) -> Self {
        Self::Source(source.clone())
    }
}

/// OpenCL C or a shader, as the application gave it: it need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
    pub headers: Vec<Header>,
}

/// A header that is passed in memory. It hides any file of its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub name: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryKind {
    Object,
    Library,
    Executable,
}

/// The result of any compile, link or build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub kind: BinaryKind,
    /// `spir64` bitcode from before any built-in was linked, which any target can compile again.
    #[serde(with = "serde_bytes")]
    pub ir: Vec<u8>,
    /// What the IR is compiled with, now or later.
    pub options: CodeOptions,
    /// `None` in objects and libraries, and in a loaded executable that must be built again.
    pub executable: Option<Executable>,
}

impl Binary {
    pub(crate) fn without_executable(&self) -> Result<Self, TryReserveError> {
        Ok(Self { ir: heap::copy(&self.ir)?, executable: None, ..*self })
    }

    pub(crate) fn try_clone(&self) -> Result<Self, TryReserveError> {
        let executable = self.executable.as_ref().map(copy_executable).transpose()?;
        Ok(Self { executable, ..self.without_executable()? })
    }
}

fn copy_executable(executable: &Executable) -> Result<Executable, TryReserveError> {
    let Executable { code, kernels, variables, others, is_deferred } = executable;
    let (bytes, relocations) = (&variables.segment.bytes, &variables.segment.relocations);
    let (bytes, relocations) = (heap::copy(bytes)?, relocations.clone());
    let segment = Segment { bytes, relocations, ..variables.segment };
    Ok(Executable {
        code: heap::copy(code)?,
        kernels: kernels.clone(),
        variables: Variables { segment, ..*variables },
        others: others.iter().map(copy_executable).collect::<Result<_, _>>()?,
        is_deferred: *is_deferred,
    })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Built {
    pub binary: Binary,
    /// Warnings.
    pub log: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    InvalidOptions(String),
    #[error("{0}")]
    InvalidBinary(String),
    /// The program is wrong, or the worker died on it. Holds the build log.
    #[error("{0}")]
    Failed(String),
    /// No worker could be started.
    #[error("{0}")]
    Unavailable(String),
    #[error("the application's heap cannot hold another copy of the program")]
    OutOfMemory,
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}
