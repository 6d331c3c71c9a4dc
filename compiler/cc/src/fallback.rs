//! Falls back to plain code when a back end crashes, panics, or takes far too much time or memory.
//!
//! LLVM cannot be stopped halfway, so the process gives up, and another makes the second attempt.

use std::ffi::{CString, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{env, io, ptr};

/// What the log of a second attempt says.
pub const WARNING: &str = "warning: the optimising compiler failed or took too long on this \
    program, so it has plain, slower code\n";

static IS_ATTEMPTING: AtomicBool = AtomicBool::new(false);

static ESCAPE: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

/// Says how this process has the second attempt made. `escape` must be safe in a signal handler,
/// and return only if it fails.
pub fn arrange(escape: impl Fn() + Send + Sync + 'static) {
    ESCAPE.get_or_init(|| Box::new(escape));
}

/// For the offline compiler: the second attempt is the same command, in this process's place.
pub fn restart_on_giving_up() -> io::Result<()> {
    let variables =
        env::vars_os().map(|(name, value)| OsString::from_iter([name, "=".into(), value]));
    // Of two variables of one name, the first counts.
    let variables = ["TREFOIL_CC_FALLBACK=always".into()].into_iter().chain(variables);
    let (arguments, variables) = (leak_list(env::args_os())?, leak_list(variables)?);
    arrange(move || {
        // SAFETY: both lists end in a null pointer, and are never freed.
        unsafe { libc::execve(c"/proc/self/exe".as_ptr(), arguments as _, variables as _) };
    });
    Ok(())
}

/// The address of a list of C strings, made beforehand since a signal handler cannot allocate.
fn leak_list(words: impl Iterator<Item = OsString>) -> io::Result<usize> {
    let pointers = words.map(|word| Ok(CString::new(word.into_vec())?.into_raw()));
    let list: io::Result<Vec<*mut c_char>> = pointers.chain([Ok(ptr::null_mut())]).collect();
    Ok(list?.leak().as_ptr() as usize)
}

/// Runs a first attempt.
pub fn attempt<T>(work: impl FnOnce() -> T) -> T {
    IS_ATTEMPTING.store(true, SeqCst);
    let result = catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| give_up());
    IS_ATTEMPTING.store(false, SeqCst);
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Ends a first attempt, if one is under way. It is safe in a signal handler.
pub extern "C" fn give_up() {
    if let Some(escape) = ESCAPE.get().filter(|_| IS_ATTEMPTING.load(SeqCst)) {
        escape();
    }
}
