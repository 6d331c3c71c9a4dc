//! Ends a build that nobody waits for any more, or that outgrows the worker's memory or stack.
//!
//! LLVM cannot be stopped halfway, so the worker answers with the reason and exits.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Thread};
use std::{io, mem, ptr};

use trefoil_compiler::protocol::{self, Reply};
use trefoil_compiler::{Error, limits};

use trefoil_passes::STACK_SIZE;

use crate::fallback;

/// Milliseconds between two looks at the memory in use.
const INTERVAL: c_int = 20;

/// Whoever turns it off gives the reply.
static IS_BUILDING: AtomicBool = AtomicBool::new(false);

static STACK: OnceLock<Stack> = OnceLock::new();

struct Stack {
    /// About where it runs out.
    end: usize,
    refusal: Vec<u8>,
    crash_handler: libc::sigaction,
}

pub struct Watch(Thread);

impl Watch {
    /// Call it on the thread that compiles.
    pub fn start() -> io::Result<Self> {
        watch_stack()?;
        let second_attempt = message("the back end gave up", true)?;
        fallback::arrange(move || refuse(&second_attempt));
        let limit = limits::memory();
        let refusal = refusal(&format!(
            "the compiler passed its memory limit of {} MiB, which TREFOIL_CC_MEMORY_LIMIT sets",
            limit >> 20
        ))?;
        let watcher = thread::Builder::new().spawn(move || watch_builds(limit, &refusal))?;
        Ok(Self(watcher.thread().clone()))
    }

    pub fn run(&self, build: impl FnOnce() -> Reply) -> Reply {
        IS_BUILDING.store(true, SeqCst);
        self.0.unpark();
        let reply = build();
        while !IS_BUILDING.swap(false, SeqCst) {
            thread::park();
        }
        reply
    }
}

/// The most bytes that this process has had resident.
pub fn peak_memory() -> u64 {
    // SAFETY: zeroes are a valid rusage, which the call fills.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss as u64 * 1024
    }
}

fn refusal(cause: &str) -> io::Result<Vec<u8>> {
    message(cause, false)
}

fn message(cause: &str, asks_for_fallback: bool) -> io::Result<Vec<u8>> {
    let result = Err(Error::Failed(format!("error: {cause}\n")));
    let mut message = Vec::new();
    protocol::send(&mut message, &Reply { result, dependencies: None, asks_for_fallback })?;
    Ok(message)
}

/// Safe in a signal handler.
fn refuse(message: &[u8]) {
    if IS_BUILDING.swap(false, SeqCst) {
        // SAFETY: the message is readable. _exit runs no destructor under the compiling thread.
        unsafe {
            libc::write(libc::STDIN_FILENO, message.as_ptr().cast(), message.len());
            libc::shutdown(libc::STDIN_FILENO, libc::SHUT_RDWR);
            libc::_exit(0);
        }
    }
}

fn watch_builds(limit: u64, refusal: &[u8]) {
    loop {
        thread::park();
        while IS_BUILDING.load(SeqCst) {
            // A hang-up is reported without being asked for.
            let mut socket = libc::pollfd { fd: libc::STDIN_FILENO, events: 0, revents: 0 };
            // SAFETY: poll gets one live entry, and _exit is as above.
            unsafe {
                if libc::poll(&mut socket, 1, INTERVAL) > 0 {
                    libc::_exit(0);
                }
            }
            if peak_memory() > limit {
                fallback::give_up();
                refuse(refusal);
            }
        }
    }
}

fn watch_stack() -> io::Result<()> {
    let refusal = refusal(&format!(
        "the program nests too deeply for the compiler's stack of {} MiB",
        STACK_SIZE >> 20
    ))?;
    let end = (&raw const refusal).addr() - STACK_SIZE;
    // SAFETY: zeroes are a valid sigaction. Rust gives each thread a stack for signals.
    let crash_handler = unsafe {
        let [mut ours, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &ours, &mut previous);
        previous
    };
    STACK.get_or_init(|| Stack { end, refusal, crash_handler });
    Ok(())
}

extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    let Some(stack) = STACK.get() else { return };
    // SAFETY: this signal has an address, and the other handler was installed before.
    unsafe {
        if info.si_addr().addr().abs_diff(stack.end) < 1 << 20 {
            refuse(&stack.refusal);
        }
        // The fault comes again on return.
        libc::sigaction(signal, &stack.crash_handler, ptr::null_mut());
    }
}
