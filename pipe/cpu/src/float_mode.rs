//! Kernels run on the application's threads too, whose floating-point mode is
//! neither ours to count on nor ours to change.

use std::arch::asm;

/// Round to nearest, with all exceptions masked.
const DEFAULT: u32 = 0x1f80;
const FLUSH_DENORMALS: u32 = 0x8040;

/// OpenCL's mode, until this is dropped.
pub struct FloatMode {
    previous: u32,
}

impl FloatMode {
    pub fn enter(flush_denormals: bool) -> Self {
        let mut previous = 0u32;
        // SAFETY: stores the control register in a local variable.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut previous, options(nostack)) };
        set(if flush_denormals { DEFAULT | FLUSH_DENORMALS } else { DEFAULT });
        Self { previous }
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        set(self.previous);
    }
}

fn set(mode: u32) {
    // SAFETY: the value is a valid mode, and no Rust code computes with floats while it is set.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack, readonly)) };
}
