//! What events, queues and schedulers synchronise with. `tests/model` puts its own in this place.

pub use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
pub use std::thread::sleep;

pub use parking_lot::{Condvar, Mutex, MutexGuard};
pub use trefoil_util::thread::spawn;
