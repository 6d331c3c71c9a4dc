//! What code is compiled for.

use serde::{Deserialize, Serialize};
use trefoil_util::debug;

use crate::{Error, Options, rocm};

/// A machine. Drivers make one, and the state tracker passes it on unread.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Cpu(CpuTarget),
    Amdgpu(AmdgpuTarget),
    Nvptx(NvptxTarget),
}

impl Target {
    /// Adds what is found on this machine, since a worker does not share our environment.
    pub fn for_build(&self, options: &Options) -> Result<Self, Error> {
        let Self::Amdgpu(chip) = self else { return Ok(self.clone()) };
        let found = rocm::Installation::find(&options.rocm);
        let found = found.map_err(|cause| Error::Failed(format!("error: {cause}\n")))?;
        let rocm = found.as_ref().and_then(|found| found.libraries(&chip.processor));
        if let Some(found) = found {
            let verdict = if rocm.is_some() { "supplies maths for" } else { "lacks" };
            debug!(Compiler, "ROCm in {} {verdict} {}", found.folder.display(), chip.processor);
        }
        Ok(Self::Amdgpu(AmdgpuTarget { rocm, ..chip.clone() }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AmdgpuTarget {
    /// Such as `gfx900`.
    pub processor: String,
    /// Where maths comes from, if not from the built-in library. [`Target::for_build`] sets it.
    pub rocm: Option<rocm::Libraries>,
}

impl AmdgpuTarget {
    /// Those that code is generated for.
    pub const PROCESSORS: [&str; 15] = [
        "gfx900", "gfx904", "gfx906", "gfx90c", "gfx1030", "gfx1031", "gfx1032", "gfx1033",
        "gfx1034", "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103",
    ];

    pub fn new(processor: &str) -> Self {
        Self { processor: processor.into(), rocm: None }
    }

    /// GFX9 has only waves of 64. Later chips are at their best with 32.
    pub fn wave_size(&self) -> u32 {
        if self.processor.starts_with("gfx9") { 64 } else { 32 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NvptxTarget {
    /// The compute capability, such as 90 for `sm_90`. At least 70.
    pub capability: u32,
}

/// The host's processor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub isa: CpuIsa,
    /// Work-items that run side by side, if the choice is not left to the compiler.
    pub width: Option<u32>,
}

impl CpuTarget {
    /// The width of a kernel's first variant, and the size of sub-groups.
    pub fn native_width(&self) -> u32 {
        self.width.unwrap_or(self.isa.vector_bytes() / 4)
    }
}

/// The instruction sets that the CPU device tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum CpuIsa {
    /// Any x86-64.
    Sse2,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
}

impl CpuIsa {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "sse2" => Some(Self::Sse2),
            "avx2" => Some(Self::Avx2),
            "avx512" => Some(Self::Avx512),
            _ => None,
        }
    }

    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::Sse2 => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    pub fn has_fma(self) -> bool {
        self != Self::Sse2
    }
}

/// The OpenCL C that a device offers, as the state tracker advertises it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Language {
    /// `__OPENCL_VERSION__`, such as 300.
    pub device_version: u32,
    /// What `-cl-std` may ask for, such as 120.
    pub versions: Vec<u32>,
    /// Such as `cl_khr_fp64`.
    pub extensions: Vec<String>,
    /// Such as `__opencl_c_fp64`.
    pub features: Vec<String>,
}

impl Language {
    /// Whether it has this extension or feature.
    pub fn has(&self, name: &str) -> bool {
        self.extensions.iter().chain(&self.features).any(|known| known == name)
    }
}

/// A version such as 120, written as 1.2.
pub fn dotted(version: u32) -> String {
    format!("{}.{}", version / 100, version / 10 % 10)
}
