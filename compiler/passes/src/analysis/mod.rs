//! Analyses: what passes ask about a function. Nothing here changes what a function does.

pub mod buffers;
pub mod flow;
pub mod local;
pub mod reducible;
pub mod waits;
