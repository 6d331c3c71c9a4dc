//! Workers come and go without disturbing the application.

mod common;

use std::{env, fs, thread};

use common::*;
use trefoil_compiler::{Error, driver_version};

const NO_CACHE: (&str, &str) = ("TREFOIL_CACHE_DISABLE", "true");

/// Keeps the preprocessor busy for 2^60 tokens, in little memory.
fn endless_source() -> String {
    let doubling: String = (1..=60).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    format!("#define M0 + 0\n{doubling}#if M60\n#endif\n")
}

/// A worker is in the application's folder only while it builds.
fn wait_for_a_build() {
    let here = env::current_dir().unwrap();
    let is_here =
        |worker| fs::read_link(format!("/proc/{worker}/cwd")).is_ok_and(|cwd| cwd == here);
    wait_until("a worker is busy", || workers().into_iter().any(is_here));
}

#[test]
fn a_worker_starts_on_demand_stays_warm_and_leaves_with_the_application() {
    let test = || {
        compiler();
        assert!(driver_version().starts_with(concat!(env!("CARGO_PKG_VERSION"), "-")));
        assert_eq!(workers(), [0i32; 0]);
        build(KERNEL, "").unwrap();
        let first = workers();
        failure(build("nonsense", ""));
        build(KERNEL, "").unwrap();
        assert_eq!((first.len(), &first), (1, &workers()));

        thread::spawn(|| build(endless_source(), ""));
        wait_for_a_build();
        build(KERNEL, "").unwrap();
        assert_eq!(workers().len(), 2);
    };
    isolated_then(&[NO_CACHE], test, |worker, errors| {
        wait_until("the workers are gone", || processes(&worker).is_empty());
        assert_eq!(errors, "");
    });
}

#[test]
fn a_death_in_mid_build_fails_only_that_build() {
    isolated(&[NO_CACHE], || {
        for signal in [libc::SIGKILL, libc::SIGABRT] {
            let doomed = thread::spawn(|| build(endless_source(), ""));
            wait_for_a_build();
            signal_workers(signal);
            assert!(failure(doomed.join().unwrap()).contains("crashed or was killed"));
        }
        build(KERNEL, "").unwrap();
    });
}

#[test]
fn a_death_while_idle_fails_nothing_and_raises_no_sigpipe() {
    isolated(&[NO_CACHE], || {
        // SAFETY: the default action is valid for any signal.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        build(KERNEL, "").unwrap();
        signal_workers(libc::SIGKILL);
        build(KERNEL, "").unwrap();
    });
}

#[test]
fn the_time_limit_ends_a_build_and_its_worker() {
    isolated(&[("TREFOIL_CC_TIME_LIMIT", "0.2")], || {
        assert!(failure(build(endless_source(), "")).contains("time limit"));
        wait_until("the worker is gone", || workers().is_empty());
    });
}

#[test]
fn the_application_has_no_child_to_wait_for() {
    for_each_sigchld_action(|| {
        build(KERNEL, "").unwrap();
        // SAFETY: waitpid accepts a null status.
        assert_eq!(unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) }, -1);
        signal_workers(libc::SIGKILL);
    });
}

fn for_each_sigchld_action(test: impl Fn()) {
    isolated(&[NO_CACHE], || {
        for action in [libc::SIG_DFL, libc::SIG_IGN] {
            // SAFETY: both actions are valid for SIGCHLD.
            unsafe { libc::signal(libc::SIGCHLD, action) };
            test();
        }
    });
}

#[test]
fn closed_standard_streams_stay_closed() {
    isolated(&[NO_CACHE], || {
        // SAFETY: nothing else in this process uses the streams, and it exits right after.
        unsafe {
            for stream in 0..3 {
                libc::close(stream);
            }
            let built = build(KERNEL, "").is_ok();
            let closed = (0..3).all(|stream| libc::fcntl(stream, libc::F_GETFD) == -1);
            libc::_exit(i32::from(!(built && closed)));
        }
    });
}

#[test]
fn a_forked_child_gets_a_worker_of_its_own() {
    isolated(&[NO_CACHE], || {
        build(KERNEL, "").unwrap();
        let mut status = -1;
        // SAFETY: the only other thread waits for this one and holds no lock.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit(i32::from(!(build(KERNEL, "").is_ok() && workers().len() == 2)));
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
        build(KERNEL, "").unwrap();
    });
}

#[test]
fn a_missing_worker_says_where_it_was_looked_for() {
    isolated(&[("TREFOIL_CC", "no/such/trefoil-cc")], || {
        let Err(Error::Unavailable(cause)) = build(KERNEL, "") else { panic!("it was found") };
        assert!(cause.contains("no/such/trefoil-cc"), "{cause}");
    });
}

#[test]
fn a_program_that_is_no_worker_is_unavailable() {
    isolated(&[("TREFOIL_CC", "/bin/false")], || {
        assert!(matches!(build(KERNEL, ""), Err(Error::Unavailable(_))));
    });
}

#[test]
fn dumps_reach_standard_error_and_bypass_the_cache() {
    let test = || {
        build("kernel void k(global int *out) { *out = 424242; }", "").unwrap();
        assert!(!fs::exists("trefoil").unwrap());
    };
    isolated_then(&[("TREFOIL_DEBUG", "ir")], test, |_, errors| {
        assert!(errors.contains("424242") && errors.contains("define "), "{errors}");
    });
}

fn with_bad_settings(flags: &str, expected: &str) {
    let variables = [
        ("TREFOIL_DEBUG", flags),
        ("TREFOIL_CPU_WIDTH", "3"),
        ("MESA_SHADER_CACHE_DISABLE", "maybe"),
    ];
    let test = || {
        for _ in 0..2 {
            assert_eq!(trefoil_abi::CpuTarget::host().width, None);
            build(KERNEL, "").unwrap();
        }
        assert!(fs::exists("trefoil").unwrap());
    };
    isolated_then(&variables, test, |_, errors| assert_eq!(errors, expected));
}

#[test]
fn a_bad_setting_is_ignored_in_silence() {
    with_bad_settings("", "");
}

#[test]
fn debug_output_names_each_bad_setting_once() {
    with_bad_settings(
        "api",
        "trefoil: TREFOIL_CPU_WIDTH=3: ignored, as it is not a power of two up to 64\n\
         trefoil: MESA_SHADER_CACHE_DISABLE=maybe: ignored, as it is not true or false\n",
    );
}

#[test]
fn descriptors_that_the_application_has_closed_and_reused_are_left_alone() {
    isolated(&[NO_CACHE], || {
        build(KERNEL, "").unwrap();
        // SAFETY: only the worker's descriptors are open, and losing them is what is tested.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
        let files = [(); 8].map(|()| tempfile::tempfile().unwrap());
        build(KERNEL, "").unwrap();
        let is_untouched =
            |file: &fs::File| file.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
        assert!(files.iter().all(is_untouched));
    });
}
