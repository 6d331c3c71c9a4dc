//! Thread coarsening: one function runs several copies of a work-item's code in lockstep, so that
//! what they have in common is computed or loaded once. Each target says what the copies stand for.

mod body;
mod jam;
mod variance;

pub use self::body::Body;
pub use self::jam::{Copies, jam};
pub use self::variance::Variance;
