//! How much the compiler takes on. docs/robustness.md states these.

use std::time::Duration;

use trefoil_util::settings::Setting;

/// Bytes of a source with its embedded headers, an included file, a module, or the inputs of a link.
pub const INPUT_SIZE: usize = 256 << 20;

/// Levels of brackets in OpenCL C, and of types in SPIR-V.
pub const NESTING: u32 = 2048;

/// Bytes of a struct or an array that SPIR-V loads or stores as one value, which is done member by member.
pub const VALUE_SIZE: u64 = 64 << 10;

/// How long one build may take.
pub fn time() -> Duration {
    let limit = Setting::CompilerTimeLimit.parse("a number of seconds above 0", |text| {
        Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|limit| !limit.is_zero())
    });
    limit.unwrap_or(Duration::from_secs(600))
}

/// The bytes that a worker may have resident.
pub fn memory() -> u64 {
    Setting::CompilerMemoryLimit.size().unwrap_or(8 << 30)
}
