//! The first cases of each fuzzer.

use std::process::Command;

fn finds_nothing(subject: &str, cases: u32) {
    let ended = Command::new(env!("CARGO_BIN_EXE_trefoil-fuzz"))
        .args([subject, "--cases", &cases.to_string()])
        .env("TREFOIL_DRIVERS", "cpu")
        .output()
        .unwrap();
    let [summary, findings] = [ended.stdout, ended.stderr].map(String::from_utf8);
    let summary = summary.unwrap();
    assert!(ended.status.success(), "{}: {summary}{}", ended.status, findings.unwrap());
    // Input that is all refused, or all taken, would test little.
    let counts = summary.split(' ').filter_map(|word| word.parse::<u32>().ok());
    assert_eq!(counts.take(2).filter(|&count| count > cases / 50).count(), 2, "{summary}");
}

#[test]
fn spirv() {
    finds_nothing("spirv", 3000);
}

#[test]
fn binaries() {
    finds_nothing("binaries", 3000);
}

#[test]
fn options() {
    finds_nothing("options", 50_000);
}

#[test]
fn printf() {
    finds_nothing("printf", 100_000);
}

#[test]
fn messages() {
    finds_nothing("messages", 50_000);
}
