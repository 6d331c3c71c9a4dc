//! gdb and perf on the CPU device's kernels.

use std::process::Command;
use std::{env, fs};

use trefoil_tests::*;

const SOURCE: &str = "int triple(int x) {
    int product = 3 * x;
    return product;
}
kernel void test(global int *out, int start) {
    int id = get_global_id(0);
    float4 steps = (float4)(0, 1, 2, 3) + id;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[id] = triple(id + start) + steps.w;
}";

fn run(options: &str) {
    let fixture = Fixture::new();
    let (kernel, out) = (fixture.kernel(SOURCE, options), fixture.buffer(&[0i32; 64]));
    fixture.run(&kernel, &[Arg::Object(&out), Arg::value(&100i32)], &[64], &[32]);
    assert_eq!(fixture.read::<i32>(&out), Vec::from_iter((0..64).map(|id| 4 * id + 303)));
}

/// Runs the calling test again on the CPU device under gdb, and gives what that printed.
fn under_gdb(options: &str, commands: &[&str]) -> Option<String> {
    const MARK: &str = "TREFOIL_TEST_IS_DEBUGGED";
    if env::var_os(MARK).is_some() {
        run(options);
        return None;
    }
    platform();
    let ended = Command::new("gdb")
        .args(["-batch", "-nx", "-ex", "set breakpoint pending on"])
        .args(commands.iter().flat_map(|command| ["-ex", command]))
        .arg("--args")
        .arg(env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .envs([(MARK, "1"), ("TREFOIL_DRIVERS", "cpu")])
        .env_remove("LD_PRELOAD")
        .output()
        .unwrap();
    Some(String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned())
}

fn assert_shows(printed: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(printed.contains(part), "no {part} in {printed}"));
}

#[test]
fn gdb_stops_at_one_work_item_and_prints_its_variables() {
    let commands = [
        "break source.cl:9 if __global_id[0] == 37",
        "run",
        "print id",
        "print steps",
        "print __local_id",
        "print start",
        "delete",
        "tbreak source.cl:2 if x == 137",
        "continue",
        "print x",
        "continue",
    ];
    let Some(printed) = under_gdb("-g -cl-opt-disable", &commands) else { return };
    let values = ["$1 = 37", "$2 = {37, 38, 39, 40}", "$3 = {5, 0, 0}", "$4 = 100", "$5 = 137"];
    assert_shows(&printed, &values);
    assert_shows(&printed, &["out[id] = triple(id + start)", "1 passed"]);
}

#[test]
fn gdb_finds_the_lines_of_vectorized_code() {
    let commands = ["tbreak source.cl:9", "run", "continue"];
    let Some(printed) = under_gdb("-g", &commands) else { return };
    assert_shows(&printed, &["source.cl:9\n", "1 passed"]);
}

#[test]
fn gdb_names_a_kernel_that_has_no_debug_information() {
    let commands =
        ["break __jit_debug_register_code", "run", "up", "delete", "rbreak ^test[.]x", "continue"];
    let Some(printed) = under_gdb("", &commands) else { return };
    assert_shows(&printed, &[" in test.x"]);
}

#[test]
fn perfs_map_names_the_kernel() {
    in_own_process_with(&[("TREFOIL_DEBUG", "perf"), ("TREFOIL_DRIVERS", "cpu")], || {
        run("");
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let map = fs::read_to_string(&path).unwrap();
        fs::remove_file(path).unwrap();
        let words = Vec::from_iter(map.split_whitespace());
        let is_number = |word| u64::from_str_radix(word, 16).is_ok_and(|number| number > 0);
        assert!(
            is_number(words[0]) && is_number(words[1]) && words[2].starts_with("test.x"),
            "{map}"
        );
    });
}
