//! The vectorizer against width 1, which does not use it.

use std::process::Command;

fn digests(seeds: [&str; 2], settings: &[(&str, &str)]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_trefoil-random"))
        .args(seeds)
        .env("TREFOIL_DRIVERS", "cpu")
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn assert_same_as_width_1(seeds: [&str; 2], settings: &[(&str, &str)]) {
    let (expected, found) =
        (digests(seeds, &[("TREFOIL_CPU_WIDTH", "1")]), digests(seeds, settings));
    assert_eq!(found.lines().count().to_string(), seeds[1]);
    for (expected, found) in expected.lines().zip(found.lines()) {
        // SSE2 has no halves.
        if found.ends_with("skipped") && settings.contains(&("TREFOIL_CPU_ISA", "sse2")) {
            continue;
        }
        assert_eq!(expected, found, "`trefoil-random --show SEED 1` prints the kernel");
    }
}

#[test]
fn the_chosen_widths_agree_with_width_1() {
    assert_same_as_width_1(["0", "80"], &[]);
}

#[test]
fn a_width_of_several_registers_agrees_with_width_1() {
    assert_same_as_width_1(["1000", "20"], &[("TREFOIL_CPU_WIDTH", "32")]);
}

#[test]
fn avx2_and_sse2_agree_with_width_1() {
    assert_same_as_width_1(["2000", "20"], &[("TREFOIL_CPU_ISA", "avx2")]);
    assert_same_as_width_1(["3000", "30"], &[("TREFOIL_CPU_ISA", "sse2")]);
}
