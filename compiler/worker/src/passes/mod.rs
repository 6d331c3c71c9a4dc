//! Passes that serve every target.

pub mod blocks;
pub mod entry;
pub mod flow;
pub mod handles;
pub mod hostcall;
pub mod inline;
pub mod local;
pub mod parts;
pub mod printf;
pub mod progress;
pub mod reducible;
pub mod retarget;
pub mod symbols;
pub mod trap;
pub mod waits;
