//! Points the ICD loader at the library that was built, and keeps the user's cache out of it.

use std::path::PathBuf;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

use opencl_sys::*;
use tempfile::TempDir;

const LIBRARY: &str = "libTrefoilOpenCL.so";
/// Set for a test that runs in a process of its own.
const CHILD_MARK: &str = "TREFOIL_TEST_CHILD";

static SCRATCH: Mutex<Option<TempDir>> = Mutex::new(None);

static PLATFORM: LazyLock<usize> = LazyLock::new(|| {
    set_up();
    let (mut platforms, mut count) = ([null_mut(); 16], 0);
    crate::ok!(clGetPlatformIDs(16, platforms.as_mut_ptr(), &raw mut count));
    let is_trefoil = |platform: &_| {
        crate::query!(clGetPlatformInfo(*platform, CL_PLATFORM_VENDOR)).text() == "Trefoil"
    };
    platforms.into_iter().take(count as usize).find(is_trefoil).expect("the loader finds Trefoil")
        as usize
});

/// Trefoil's platform. No test calls the loader before this.
pub fn platform() -> cl_platform_id {
    *PLATFORM as _
}

fn set_up() {
    let scratch = TempDir::with_prefix("trefoil-tests-").unwrap();
    if env::var_os("OCL_ICD_VENDORS").is_none() {
        let vendors = scratch.path().join("vendors");
        fs::create_dir(&vendors).unwrap();
        fs::write(vendors.join("trefoil.icd"), built_file(LIBRARY).as_os_str().as_encoded_bytes())
            .unwrap();
        set_variable("OCL_ICD_VENDORS", vendors);
    }
    if env::var_os("TREFOIL_CACHE_DIR").is_none() {
        set_variable("TREFOIL_CACHE_DIR", scratch.path().into());
    }
    // Plain code would hide a crash of the compiler.
    if env::var_os("TREFOIL_CC_FALLBACK").is_none() {
        set_variable("TREFOIL_CC_FALLBACK", "never".into());
    }
    *SCRATCH.lock().unwrap() = Some(scratch);
    extern "C" fn remove_scratch() {
        SCRATCH.lock().unwrap().take();
    }
    // SAFETY: the handler is a plain function of this program.
    unsafe { libc::atexit(remove_scratch) };
}

fn set_variable(name: &str, value: PathBuf) {
    // SAFETY: other threads reach the environment only through Rust's lock until the platform is known.
    unsafe { env::set_var(name, value) };
}

/// What Cargo has left beside the test program. The library finds `trefoil-cc` from there.
pub fn built_file(name: &str) -> PathBuf {
    let program = env::current_exe().unwrap();
    let mut places = program.ancestors().skip(1).take(2).map(|folder| folder.join(name));
    places.find(|path| path.exists()).unwrap_or_else(|| panic!("{name} is not near {program:?}"))
}

/// Runs the calling test again in a process of its own, where `body` is called.
/// In the first process, gives what the second wrote to standard output.
pub fn in_own_process(body: impl FnOnce()) -> Option<String> {
    in_own_process_with(&[], body)
}

/// The same, with more environment variables.
pub fn in_own_process_with(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    if env::var_os(CHILD_MARK).is_some() {
        body();
        return None;
    }
    platform();
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    let ended = command
        .args(["--exact", &test, "--nocapture"])
        .envs(variables.iter().copied())
        .env(CHILD_MARK, "1")
        .output()
        .unwrap();
    let [stdout, stderr] =
        [ended.stdout, ended.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        ended.status.success() && stdout.contains("running 1 test"),
        "{}\n{stdout}\n{stderr}",
        ended.status
    );
    crate::skips::repeat_notes(&stderr);
    Some(stdout)
}

/// A number from `/proc/self/status`, such as `VmRSS` in KiB or `Threads`.
pub fn process_status(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).expect(field)
}

/// Runs `body` in a process that has `variables`, and loads the library as `name`.
pub fn installed_as(name: &str, variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    let folder = TempDir::new().unwrap();
    let (link, icd) = (folder.path().join(name), folder.path().join("test.icd"));
    std::os::unix::fs::symlink(built_file(LIBRARY), &link).unwrap();
    fs::write(&icd, link.as_os_str().as_encoded_bytes()).unwrap();
    let own = [
        ("OCL_ICD_VENDORS", icd.to_str().unwrap()),
        ("TREFOIL_DRIVERS", ""),
        ("TREFOIL_DEBUG", ""),
    ];
    in_own_process_with(&[&own, variables].concat(), body)
}
