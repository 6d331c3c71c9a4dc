//! What every layer needs: settings, debug output, and ways to share a process with its application.

pub mod clock;
pub mod debug;
pub mod encoding;
pub mod fork;
pub mod heap;
pub mod library;
pub mod reclaim;
pub mod settings;
pub mod sync;
pub mod thread;
