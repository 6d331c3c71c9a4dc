//! Whole-function vectorization, after Karrenberg and Hack: it turns the function of one work-item
//! into that of a *gang* of them, one to a SIMD lane. docs/vectorizer.md has a worked example.
//!
//! [`analysis`] finds how each value differs between lanes, [`cost`] decides what is worth doing,
//! and [`transform`] emits the code. All that they know of the hardware is a [`Processor`].

pub mod analysis;
pub mod cost;
mod processor;
pub mod transform;
pub mod work_item;

pub use processor::{Costs, Processor, VectorForm};

/// The scope of a fence that only holds the compiler, and of an atomic operation without a bus lock.
pub const ONE_THREAD: &str = "singlethread";
