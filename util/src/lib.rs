//! What every layer needs: the user's settings and debug output.

pub mod clock;
pub mod debug;
pub mod heap;
pub mod library;
pub mod settings;
pub mod thread;
