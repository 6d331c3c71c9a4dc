//! The disk cache gives the result that compiling would, or none.

mod common;

use std::os::fd::IntoRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::{env, fs, thread};

use common::*;
use trefoil_abi::CpuIsa;
use trefoil_compiler::Built;

const NAMED_BY_HEADER: &str = "#include \"name.h\"\nkernel void NAME(void) {}";

/// Whether `build` got by without a worker.
fn hits(build: impl FnOnce() -> Built) -> bool {
    signal_workers(libc::SIGKILL);
    build();
    workers().is_empty()
}

fn entries() -> Vec<PathBuf> {
    let files = fs::read_dir("trefoil").unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| !path.ends_with("tally")).collect()
}

fn write_header(folder: &str, name: &str) {
    fs::create_dir_all(folder).unwrap();
    fs::write(format!("{folder}/name.h"), format!("#define NAME {name}\n")).unwrap();
}

#[test]
fn a_hit_needs_no_worker_and_keeps_the_log() {
    isolated(&[], || {
        let text = format!("#warning careful\n{KERNEL}");
        let first = build(&text, "").unwrap();
        assert!(first.log.contains("careful"));
        assert!(hits(|| build(&text, "").inspect(|again| assert_eq!(again, &first)).unwrap()));
        assert!(!hits(|| build(&text, "-DOTHER").unwrap()));
        assert!(!hits(|| compiler_for(CpuIsa::Avx2).build(&source(&text), b"").unwrap()));
    });
}

#[test]
fn changed_new_and_removed_headers_are_noticed() {
    isolated(&[], || {
        let build = || build(NAMED_BY_HEADER, "-I first -I second");
        write_header("second", "a");
        assert_eq!(kernel_names(&build().unwrap()), ["a"]);
        assert!(hits(|| build().unwrap()));
        write_header("second", "b");
        assert_eq!(kernel_names(&build().unwrap()), ["b"]);
        fs::create_dir("first").unwrap();
        assert_eq!(kernel_names(&build().unwrap()), ["b"]);
        write_header("first", "c");
        assert_eq!(kernel_names(&build().unwrap()), ["c"]);
        for folder in ["first", "second"] {
            fs::remove_dir_all(folder).unwrap();
        }
        assert!(failure(build()).contains("'name.h' file not found"));
    });
}

#[test]
fn relative_paths_follow_the_current_folder() {
    isolated(&[], || {
        let root = env::current_dir().unwrap();
        for name in ["a", "b"] {
            env::set_current_dir(&root).unwrap();
            write_header(name, name);
            env::set_current_dir(name).unwrap();
            assert_eq!(kernel_names(&build(NAMED_BY_HEADER, "").unwrap()), [name]);
        }
    });
}

#[test]
fn sources_that_read_the_clock_are_not_kept() {
    isolated(&[], || {
        for name in ["__DATE__", "__TIME__"] {
            let build = || build(format!("constant char when[] = {name};{KERNEL}"), "").unwrap();
            build();
            assert!(!hits(build));
        }
    });
}

#[test]
fn damaged_entries_are_replaced() {
    isolated(&[], || {
        let first = build(KERNEL, "").unwrap();
        let [entry] = &entries()[..] else { panic!("one build makes one entry") };
        let whole = fs::read(entry).unwrap();
        let mut altered = whole.clone();
        altered[whole.len() / 2] ^= 1;
        for damaged in [&altered[..], &whole[..whole.len() / 2], &[]] {
            fs::write(entry, damaged).unwrap();
            assert_eq!(build(KERNEL, "").unwrap(), first);
            assert_eq!(fs::read(entry).unwrap(), whole);
        }
    });
}

#[test]
fn a_folder_that_others_can_write_is_not_used() {
    isolated(&[], || {
        build(KERNEL, "").unwrap();
        assert_eq!(fs::metadata("trefoil").unwrap().permissions().mode() & 0o777, 0o700);
        fs::set_permissions("trefoil", fs::Permissions::from_mode(0o777)).unwrap();
        assert!(!hits(|| build(KERNEL, "").unwrap()));
    });
}

#[test]
fn a_folder_that_cannot_be_made_fails_no_build() {
    isolated(&[("MESA_SHADER_CACHE_DIR", "/dev/null")], || {
        assert_eq!(kernel_names(&build(KERNEL, "").unwrap()), ["k"]);
        assert!(!fs::exists("trefoil").unwrap());
    });
}

#[test]
fn the_cache_keeps_to_its_size_and_keeps_the_newest() {
    isolated(&[("MESA_SHADER_CACHE_MAX_SIZE", "32K")], || {
        for n in 0..30 {
            build(KERNEL, &format!("-DN={n}")).unwrap();
            let size: u64 = entries().iter().map(|path| path.metadata().unwrap().len()).sum();
            assert!(size <= 32 << 10, "{size}");
        }
        assert!(hits(|| build(KERNEL, "-DN=29").unwrap()));
        assert!(!hits(|| build(KERNEL, "-DN=0").unwrap()));
    });
}

#[test]
fn concurrent_builds_of_one_program_agree() {
    isolated(&[], || {
        let threads = [(); 4].map(|()| thread::spawn(|| build(KERNEL, "").unwrap()));
        let results = threads.map(|thread| thread.join().unwrap());
        assert!(results.iter().all(|built| *built == results[0]));
        assert_eq!(entries().len(), 1);
    });
}

/// Starts `body` in a forked copy of an isolated test.
fn fork(body: impl FnOnce()) -> i32 {
    // SAFETY: the only other thread waits for this one and holds no lock.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into()),
            child => child,
        }
    }
}

fn wait(child: i32) -> ExitStatus {
    let mut status = -1;
    // SAFETY: the status is a local variable.
    unsafe { libc::waitpid(child, &mut status, 0) };
    ExitStatus::from_raw(status)
}

#[test]
fn eight_processes_fill_one_cache() {
    isolated(&[], || {
        let build_all = || {
            for name in ["a", "b", "c"] {
                let built = build("kernel void NAME(void) {}", &format!("-DNAME={name}"));
                assert_eq!(kernel_names(&built.unwrap()), [name]);
            }
        };
        assert!([(); 8].map(|()| fork(build_all)).map(wait).iter().all(ExitStatus::success));
        assert_eq!(entries().len(), 3);
        signal_workers(libc::SIGKILL);
        build_all();
        assert_eq!(workers(), [0i32; 0]);
    });
}

/// Builds in a process whose files take 100 bytes.
fn build_with_little_room(prepare: fn()) -> ExitStatus {
    wait(fork(|| {
        prepare();
        let limit = libc::rlimit { rlim_cur: 100, rlim_max: 100 };
        // SAFETY: the call only changes this process.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) };
        assert_eq!(kernel_names(&build(KERNEL, "").unwrap()), ["k"]);
    }))
}

/// Has Linux end this process with `SIGIO` when a file in the cache is written.
fn die_in_mid_write() {
    const DN_MODIFY: libc::c_int = 2;
    fs::DirBuilder::new().mode(0o700).create("trefoil").unwrap();
    let folder = fs::File::open("trefoil").unwrap().into_raw_fd();
    // SAFETY: the descriptor is open, and stays so.
    assert_eq!(unsafe { libc::fcntl(folder, libc::F_NOTIFY, DN_MODIFY) }, 0);
}

#[test]
fn a_full_folder_fails_no_build_and_keeps_no_part() {
    isolated(&[], || {
        assert!(build_with_little_room(|| {}).success());
        assert!(entries().is_empty());
    });
}

#[test]
fn what_a_killed_writer_leaves_is_not_read_and_goes_in_time() {
    isolated(&[("TREFOIL_CACHE_MAX_SIZE", "16K")], || {
        assert_eq!(build_with_little_room(die_in_mid_write).signal(), Some(libc::SIGIO));
        let [part] = &entries()[..] else { panic!("the writer has left one file") };
        assert!(!hits(|| build(KERNEL, "").unwrap()));
        (0..8).for_each(|n| drop(build(KERNEL, &format!("-DN={n}")).unwrap()));
        assert!(!part.exists());
    });
}

#[test]
fn a_read_only_folder_serves_what_it_has() {
    isolated(&[], || {
        let (header, no_capabilities) = ([0x2008_0522u32, 0], [0u32; 6]);
        // SAFETY: both have the layout of that version. Now permissions hold for root too.
        unsafe { libc::syscall(libc::SYS_capset, &header, &no_capabilities) };
        let set_mode = |mode| fs::set_permissions("trefoil", fs::Permissions::from_mode(mode));
        build(KERNEL, "").unwrap();
        set_mode(0o500).unwrap();
        assert!(hits(|| build(KERNEL, "").unwrap()));
        assert_eq!(kernel_names(&build(KERNEL, "-DOTHER").unwrap()), ["k"]);
        assert_eq!(entries().len(), 1);
        set_mode(0o700).unwrap();
    });
}

#[test]
fn a_set_id_program_ignores_the_environment() {
    isolated(&[("TREFOIL_CC", "/bin/false"), ("TREFOIL_EXTRA_BUILD_OPTIONS", "-Dk=other")], || {
        // SAFETY: neither call has conditions.
        let (is_secure, has_other_group) =
            unsafe { (libc::getauxval(libc::AT_SECURE) != 0, libc::setegid(65534) == 0) };
        if is_secure {
            assert_eq!(kernel_names(&build(KERNEL, "").unwrap()), ["k"]);
            assert!(!fs::exists("trefoil").unwrap());
        } else if has_other_group {
            // Linux treats this as it does the start of a set-uid file.
            panic!(
                "{}",
                Command::new(env::current_exe().unwrap()).args(env::args().skip(1)).exec()
            );
        } else {
            eprintln!("skipped: only root can change its group");
        }
    });
}
