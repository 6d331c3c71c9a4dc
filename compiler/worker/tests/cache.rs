//! The disk cache gives the result that compiling would, or none.

mod common;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{env, fs, thread};

use common::*;
use trefoil_compiler::{Built, CpuIsa};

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
