//! Fences, and waiting.

use std::io::{PipeReader, PipeWriter, Write};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::Duration;

use trefoil_util::fork::PerProcess;

use super::Result;

#[derive(Default)]
pub struct Fence {
    outcome: OnceLock<Result>,
    /// Both ends, so that writing never raises a signal.
    sync_files: Mutex<Vec<(PipeReader, PipeWriter)>>,
}

static LOCK: PerProcess<Mutex<()>> = PerProcess::new();
static CHANGED: PerProcess<Condvar> = PerProcess::new();

impl Fence {
    pub fn signalled() -> Arc<Fence> {
        Arc::new(Fence { outcome: Ok(()).into(), ..Fence::default() })
    }

    /// `publish` runs after the fence is signalled and before its waiters go on.
    pub fn signal_with(&self, outcome: Result, publish: impl FnOnce()) {
        let _guard = LOCK.get_or_default().lock().unwrap();
        self.outcome.get_or_init(|| outcome);
        publish();
        self.signal_sync_files();
        CHANGED.get_or_default().notify_all();
    }

    /// A pipe stands in: like a sync file, it polls as readable once the fence has signalled.
    pub fn sync_file(&self) -> Result<PipeReader> {
        let (reader, writer) = std::io::pipe()?;
        self.sync_files.lock().unwrap().push((reader.try_clone()?, writer));
        if self.is_signalled() {
            self.signal_sync_files();
        }
        Ok(reader)
    }

    fn signal_sync_files(&self) {
        for (_reader, mut writer) in self.sync_files.lock().unwrap().drain(..) {
            writer.write_all(&[1]).expect("the pipe is open and empty");
        }
    }

    pub fn is_signalled(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub fn error(&self) -> Result {
        self.outcome.get().copied().unwrap_or(Ok(()))
    }
}

pub fn wake_waiters() {
    let _guard = LOCK.get_or_default().lock().unwrap();
    CHANGED.get_or_default().notify_all();
}

pub fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Whether the condition came true before the deadline, a time on the monotonic clock.
pub fn wait_until(deadline: u64, mut condition: impl FnMut() -> bool) -> bool {
    let mut guard = LOCK.get_or_default().lock().unwrap();
    while !condition() {
        let Some(left) = deadline.checked_sub(monotonic_nanoseconds()) else { return false };
        guard = CHANGED.get_or_default().wait_timeout(guard, Duration::from_nanos(left)).unwrap().0;
    }
    true
}
