//! Locks over futexes, with `parking_lot`'s interface and no poisoning.
//!
//! `parking_lot` itself lists all waiting threads in one table for the process. A forked child
//! would inherit that table locked, or with entries in the stacks of threads that it lacks.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{self, PoisonError, TryLockError};
use std::time::Instant;

#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    /// `None` only during [`Self::unlocked`].
    held: Option<sync::MutexGuard<'a, T>>,
}

const HELD: &str = "a guard holds its lock";

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        MutexGuard { mutex: self, held: Some(held) }
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let held = match self.0.try_lock() {
            Ok(held) => held,
            Err(TryLockError::Poisoned(held)) => held.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(MutexGuard { mutex: self, held: Some(held) })
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T> MutexGuard<'_, T> {
    /// Gives the lock up while `body` runs.
    #[inline]
    pub fn unlocked<R>(guard: &mut Self, body: impl FnOnce() -> R) -> R {
        guard.held = None;
        let result = body();
        *guard = guard.mutex.lock();
        result
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().expect(HELD)
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().expect(HELD)
    }
}

/// A wait may end with no notification.
///
/// Unlike the standard library's, it makes no system call to notify if nobody has begun to wait
/// since the last notification. Each `clFlush` would pay for one.
#[derive(Default)]
pub struct Condvar {
    /// A futex. A waiter makes it odd, and a notification counts it on to the next even number.
    state: AtomicU32,
}

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        self.wait_for(guard, None);
    }

    pub fn wait_until<T>(&self, guard: &mut MutexGuard<'_, T>, deadline: Instant) {
        let time = deadline.saturating_duration_since(Instant::now());
        let time =
            libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        self.wait_for(guard, Some(&time));
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<'_, T>, holds: impl Fn(&mut T) -> bool) {
        while holds(guard) {
            self.wait(guard);
        }
    }

    #[inline]
    pub fn notify_all(&self) {
        let next = |state: u32| (state & 1 == 1).then(|| state.wrapping_add(1));
        if self.state.fetch_update(Relaxed, Relaxed, next).is_ok() {
            self.futex(libc::FUTEX_WAKE, i32::MAX as u32, None);
        }
    }

    /// The mutex orders this against whoever changes the condition, and then notifies.
    fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, time: Option<&libc::timespec>) {
        let state = self.state.fetch_or(1, Relaxed) | 1;
        MutexGuard::unlocked(guard, || self.futex(libc::FUTEX_WAIT, state, time));
    }

    fn futex(&self, operation: libc::c_int, value: u32, time: Option<&libc::timespec>) {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        let time = time.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the kernel only reads the word and the time, which are both live.
        unsafe { libc::syscall(libc::SYS_futex, self.state.as_ptr(), operation, value, time) };
    }
}

#[derive(Default)]
pub struct RwLock<T>(sync::RwLock<T>);

impl<T> RwLock<T> {
    pub fn read(&self) -> sync::RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> sync::RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}
