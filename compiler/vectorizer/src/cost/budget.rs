//! What a build may spend, in instructions of IR. All sizes follow from one.

/// The largest function that is built a second time for what most launches run.
pub const COMMON_COPY: usize = 3000;

/// The same for what only some launches run.
pub const OCCASIONAL_COPY: usize = COMMON_COPY / 5;

/// The most that one kernel may come to, by widening or by inlining, while there is a choice.
pub const KERNEL: usize = 4 * COMMON_COPY;

/// From this size on, some of LLVM's passes take quadratic time and gain little.
pub const HUGE_FUNCTION: usize = 20_000;

/// A function of this size is worth a call, or a thread to generate its code.
pub const UNIT_OF_WORK: usize = 400;

/// The most elements that a copy moves without a loop, and the most steps of a search through operands.
pub const STEPS: usize = 32;

/// The most levels of operands that a search follows, if it may visit a value several times.
pub const DEPTH: u32 = 8;
