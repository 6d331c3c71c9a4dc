//! A back end that fails is followed by a second attempt, which makes plain code.
//!
//! To hold a compiler in its back end, the tests have it dump its passes into a pipe that is never
//! emptied. It then gets the signal of a crash, or the one that its deadlines raise.

mod common;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};
use std::{env, thread};

use common::*;
use trefoil_compiler::{Built, Error};

const SIGNALS: [i32; 3] = [libc::SIGABRT, libc::SIGILL, libc::SIGXCPU];
const WARNING: &str = "plain, slower code, as the optimising compiler failed";
const NEVER: (&str, &str) = ("TREFOIL_CC_FALLBACK", "never");

/// The table makes each dump larger than a pipe.
fn program() -> String {
    let table = "1,".repeat(20_000);
    format!(
        "constant int table[] = {{ {table} 2 }};
        kernel void k(global int *out) {{ out[get_global_id(0)] = table[out[get_global_id(0)]]; }}"
    )
}

/// Runs `work`, and calls `interrupt` once a compiler that it has started is in its back end.
fn interrupted<T: Send>(work: impl FnOnce() -> T + Send, interrupt: impl FnOnce()) -> T {
    // The library reads its flags once. It must not see the next ones, which bypass the cache.
    compiler();
    // SAFETY: no other thread is at work, and the name ends in NUL.
    unsafe {
        env::set_var("TREFOIL_DEBUG", "passes");
        env::set_var("TREFOIL_DEBUG_FILE", "dump");
        let _ = fs::remove_file("dump.ll");
        assert_eq!(libc::mkfifo(c"dump.ll".as_ptr(), 0o600), 0);
    }
    let reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open("dump.ll").unwrap();
    thread::scope(|scope| {
        let working = scope.spawn(work);
        wait_until("a pass has run", || (&reader).read_exact(&mut [0]).is_ok());
        // A second attempt dumps into a plain file.
        fs::remove_file("dump.ll").unwrap();
        interrupt();
        working.join().unwrap()
    })
}

fn send(signal: i32, process: i32) {
    // SAFETY: kill has no conditions.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

fn build_with(signal: i32) -> Result<Built, Error> {
    signal_workers(libc::SIGKILL);
    interrupted(|| build(program(), ""), || send(signal, workers()[0]))
}

/// Whether the command has succeeded, and its standard error.
fn command_with(signal: i32, file: &str) -> (bool, String) {
    fs::write("k.cl", program()).unwrap();
    let process = std::sync::OnceLock::new();
    let run = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trefoil-cc"));
        command.args(["-o", "k.s", "--", file]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        process.set(child.id() as i32).unwrap();
        child.stdin.take().unwrap().write_all(program().as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    };
    let output = interrupted(run, || send(signal, *process.wait()));
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
}

fn is_plain(built: &Built) -> bool {
    built.binary.executable.as_ref().unwrap().kernels[0].remark.contains("plain code")
}

#[test]
fn a_crash_or_a_hang_gives_plain_code_and_a_warning() {
    isolated(&[("TREFOIL_CACHE_DISABLE", "true")], || {
        for signal in SIGNALS {
            let built = build_with(signal).unwrap();
            assert!(is_plain(&built) && built.log.contains(WARNING), "{}", built.log);
        }
    });
}

#[test]
fn a_back_end_that_passes_the_memory_limit_gives_plain_code() {
    let unrolled = "kernel void k(global float *out) {
        float x = out[get_global_id(0)];
        #pragma unroll 100000
        for (int i = 0; i < 100000; i++)
            if ((x = x * out[i] + 1) > i) out[get_global_id(0) + i] = x;
    }";
    isolated(&[("TREFOIL_CC_MEMORY_LIMIT", "200M")], || {
        let built = build(unrolled, "").unwrap();
        assert!(is_plain(&built) && built.log.contains(WARNING), "{}", built.log);
    });
}

#[test]
fn the_next_build_tries_the_optimiser_again() {
    isolated(&[], || {
        // The second round finds the plain code in the cache.
        for _ in 0..2 {
            let built = build_with(libc::SIGABRT).unwrap();
            assert!(is_plain(&built) && built.log.contains(WARNING), "{}", built.log);
        }
        wait_until("no second attempt has left a worker", || workers().is_empty());
        let built = build(program(), "").unwrap();
        assert!(!is_plain(&built) && built.log.is_empty(), "{}", built.log);
    });
}

#[test]
fn never_gives_the_error() {
    isolated(&[NEVER], || {
        let log = failure(build_with(libc::SIGABRT));
        assert!(log.contains("crashed or was killed"), "{log}");
        let (has_succeeded, errors) = command_with(libc::SIGABRT, "k.cl");
        assert!(!has_succeeded && !fs::exists("k.s").unwrap(), "{errors}");
    });
}

#[test]
fn plain_code_has_no_second_attempt() {
    isolated(&[("TREFOIL_CC_FALLBACK", "always")], || {
        assert!(failure(build_with(libc::SIGABRT)).contains("crashed or was killed"));
        assert!(!command_with(libc::SIGABRT, "k.cl").0);
    });
}

#[test]
fn the_command_falls_back_too() {
    isolated(&[], || {
        for signal in SIGNALS {
            let (has_succeeded, errors) = command_with(signal, "k.cl");
            assert!(has_succeeded && errors.contains(WARNING), "{errors}");
            assert!(errors.contains("'k': not vectorized, as this is plain code"), "{errors}");
            assert!(fs::read_to_string("k.s").unwrap().contains("table"));
            fs::remove_file("k.s").unwrap();
        }
    });
}

#[test]
fn the_command_does_not_read_a_pipe_twice() {
    isolated(&[], || {
        let (has_succeeded, errors) = command_with(libc::SIGABRT, "/dev/stdin");
        assert!(!has_succeeded && !fs::exists("k.s").unwrap(), "{errors}");
    });
}
