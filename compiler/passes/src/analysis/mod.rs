//! What passes ask about a function. Nothing here changes one.

pub mod buffers;
pub mod flow;
pub mod local;
pub mod reducible;
pub mod waits;
