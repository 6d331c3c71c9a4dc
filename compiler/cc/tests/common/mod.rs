//! The tests reach the worker as the platform does: through `Compiler`.

#![allow(dead_code, reason = "each test program uses a part")]

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use trefoil_abi::{CpuIsa, CpuTarget, Target};
use trefoil_compiler::{Built, Compiler, Error, Language, Source};

pub const KERNEL: &str = "kernel void k(global int *out) { *out = 1; }";

pub fn compiler() -> Compiler {
    compiler_for(CpuIsa::Sse2)
}

pub fn compiler_for(isa: CpuIsa) -> Compiler {
    compiler_of(CpuTarget::generic(isa))
}

pub fn compiler_of(target: CpuTarget) -> Compiler {
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let language = Language {
        device_version: 300,
        versions: vec![100, 110, 120, 300],
        extensions: names(&["cl_khr_fp64", "cl_test_unknown_to_clang"]),
        features: names(&["__opencl_c_fp64", "__opencl_c_int64"]),
    };
    Compiler::new(Target::Cpu(target), language)
}

pub fn source(text: impl AsRef<[u8]>) -> Source {
    Source { text: text.as_ref().into(), headers: Vec::new() }
}

pub fn build(text: impl AsRef<[u8]>, options: &str) -> Result<Built, Error> {
    compiler().build(&source(text), options.as_bytes())
}

pub fn kernel_names(built: &Built) -> Vec<&str> {
    let kernels = &built.binary.executable.as_ref().expect("an executable").kernels;
    kernels.iter().map(|kernel| kernel.name.as_str()).collect()
}

/// Of OpenCL C 3.0.
pub fn assembly(target: &str, source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cl"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_trefoil-cc"));
    command.args(["k.cl", "-cl-std=CL3.0", "--target", target]).current_dir(&folder);
    let output = command.env("TREFOIL_CC_FALLBACK", "never").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The log of a build that must have failed.
pub fn failure(result: Result<Built, Error>) -> String {
    match result {
        Err(Error::Failed(log)) => log,
        other => panic!("expected a failure, got {:?}", other.map(|built| built.log)),
    }
}

/// Runs the calling test again in a process of its own, in an empty folder that
/// holds its cache and a link to the worker.
pub fn isolated(variables: &[(&str, &str)], test: impl FnOnce()) {
    isolated_then(variables, test, |_, _| {});
}

/// As [`isolated`]; then `check` gets the worker's path and the process's standard error.
pub fn isolated_then(
    variables: &[(&str, &str)],
    test: impl FnOnce(),
    check: impl FnOnce(PathBuf, String),
) {
    if env::var_os("TEST_IS_ISOLATED").is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    let worker = folder.path().join("trefoil-cc");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_trefoil-cc"), &worker).unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .current_dir(&folder)
        .env_clear()
        .env("TEST_IS_ISOLATED", "1")
        .env("TREFOIL_CC", &worker)
        .env("XDG_CACHE_HOME", folder.path())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}\n{errors}", output.status);
    check(worker, errors);
}

/// The living processes that were started by this path.
pub fn processes(path: impl Into<PathBuf>) -> Vec<i32> {
    let command = format!("{}\0--serve\0", path.into().display());
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter(|entry| {
            fs::read(entry.path().join("cmdline")).is_ok_and(|c| c == command.as_bytes())
        })
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// The workers of an isolated test.
pub fn workers() -> Vec<i32> {
    processes(env::var_os("TREFOIL_CC").unwrap())
}

pub fn signal_workers(signal: i32) {
    for worker in workers() {
        // SAFETY: kill has no conditions.
        unsafe { libc::kill(worker, signal) };
    }
    wait_until("the workers are gone", || workers().is_empty());
}

pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}
