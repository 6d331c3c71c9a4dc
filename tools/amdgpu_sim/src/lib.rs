//! Plays the amdgpu kernel driver and the GPU, in the process that preloads it.
//! docs/simulator.md is the manual.
//!
//! `preload` takes the C library's calls, `drm` answers the ioctls, `gpu` runs the command
//! packets, and `shader` the instructions. Nothing here is shared with Trefoil's driver.

mod chip;
mod drm;
mod gpu;
mod preload;
mod settings;
mod shader;

use std::fmt::Display;

/// The error says what the program did that hardware forbids or the simulator lacks.
type Checked<T = ()> = Result<T, String>;

/// Ends the process: after a violation, real hardware's behaviour is unknown.
fn fail(violation: impl Display) -> ! {
    eprintln!("amdgpu-sim: {violation}");
    // SAFETY: `_exit` has no preconditions. Exit handlers could wait for the GPU forever.
    unsafe { libc::_exit(1) }
}

/// The `count` bits of `word` from bit `first` up.
fn field(word: u32, first: u32, count: u32) -> u32 {
    ((u64::from(word) >> first) & ((1 << count) - 1)) as u32
}

fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// What uninitialised registers and memory hold.
const GARBAGE: u32 = 0xdead_beef;
