//! The host's part of `TREFOIL_CHECK`. [`trefoil_abi::check`] says what kernels send it.

mod bounds;
mod report;
mod shadow;
mod watcher;
mod written;

pub use self::bounds::Faults;
pub use self::report::report;
pub use self::watcher::Watcher;
pub use self::written::Written;
