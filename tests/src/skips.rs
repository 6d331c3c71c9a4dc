//! A test may skip itself only for what `tests/expectations/api.toml` says that its device lacks.
//! Rust's harness takes such a test for a pass, so it prints a note that `./x test` counts.

use std::io::{Write, stderr};
use std::sync::LazyLock;

use opencl_sys::*;
use serde::Deserialize;

use crate::Fixture;

/// The start of a note. `tests/count.awk` looks for it.
const MARK: &str = "SKIPPED ";

#[derive(Deserialize)]
struct Expectations {
    skip: Vec<Skip>,
}

#[derive(Deserialize)]
struct Skip {
    devices: Vec<Kind>,
    lacks: Vec<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Cpu,
    Sse2,
    Amd,
    Nvidia,
}

/// The file is embedded, so that the test program runs without a checkout.
static EXPECTATIONS: LazyLock<Expectations> =
    LazyLock::new(|| toml::from_str(include_str!("../expectations/api.toml")).unwrap());

fn kinds_of(fixture: &Fixture) -> &'static [Kind] {
    match fixture.device_info(CL_DEVICE_VENDOR_ID).get::<u32>() {
        0x1002 => &[Kind::Amd],
        0x10de => &[Kind::Nvidia],
        #[cfg(target_arch = "x86_64")]
        _ if !is_x86_feature_detected!("avx2")
            || std::env::var("TREFOIL_CPU_ISA").is_ok_and(|isa| isa == "sse2") =>
        {
            &[Kind::Cpu, Kind::Sse2]
        }
        _ => &[Kind::Cpu],
    }
}

/// Notes that the calling test is skipped, or fails it if the device should have what is `needed`.
pub fn skip(fixture: &Fixture, needed: &str) {
    let kinds = kinds_of(fixture);
    let covers = |skip: &Skip| {
        skip.devices.iter().any(|kind| kinds.contains(kind))
            && skip.lacks.iter().any(|lack| lack == needed)
    };
    assert!(
        EXPECTATIONS.skip.iter().any(covers),
        "the device lacks {needed:?}, which tests/expectations/api.toml does not list for {kinds:?}"
    );
    skip_as(&format!("the device lacks {needed}"));
}

/// Notes that the calling test is skipped, for a reason that lies outside Trefoil.
pub fn skip_as(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().expect("a test skips itself on its own thread");
    print_note(&format!("{MARK}{test} as {reason}"));
}

/// Whether the test runs under qemu-user, which lacks what it needs. It is then noted as skipped.
pub fn skips_under_qemu_user(reason: &str) -> bool {
    let is_emulated = std::env::var_os("TREFOIL_TEST_IS_UNDER_QEMU_USER").is_some();
    if is_emulated {
        skip_as(&format!("qemu-user {reason}"));
    }
    is_emulated
}

/// Passes on the notes in what a test's own process has written to standard error.
pub fn repeat_notes(messages: &str) {
    messages.lines().filter(|line| line.starts_with(MARK)).for_each(print_note);
}

/// The harness would swallow the text of `eprintln!`. One write keeps the line whole.
fn print_note(note: &str) {
    stderr().write_all(format!("{note}\n").as_bytes()).unwrap();
}
