//! What several layers need: settings, debug output, host memory, and ways to share a process
//! with its application.

pub mod clock;
pub mod debug;
pub mod encoding;
pub mod fork;
pub mod heap;
pub mod library;
pub mod memory;
pub mod pci;
pub mod reclaim;
pub mod settings;
pub mod sync;
pub mod thread;
pub mod trace;
