//! What a device's front end accepts.

use serde::{Deserialize, Serialize};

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
