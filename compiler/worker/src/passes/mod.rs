//! Passes that serve every target.

pub mod printf;
