//! The OpenCL state tracker.
//!
//! `api` holds the C entry points, which check arguments and convert handles.
//! `core` holds the objects, in safe Rust, and talks to the drivers.

#![allow(non_snake_case, reason = "the library and its entry points have OpenCL's names")]

#[macro_use]
mod error;

mod api;
#[forbid(unsafe_code)]
mod core;
mod object;
mod os;
#[cfg(test)]
mod tests;

#[global_allocator]
static HEAP: trefoil_util::reclaim::Heap = trefoil_util::reclaim::Heap;
