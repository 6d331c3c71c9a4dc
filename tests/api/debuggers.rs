//! gdb and perf on the CPU device's kernels.

use std::ffi::CStr;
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
    if skips_under_qemu_user("has no ptrace") {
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
    stop_at_one_work_item(&[]);
}

#[test]
fn gdb_does_so_in_a_checked_kernel_too() {
    stop_at_one_work_item(&["set environment TREFOIL_CHECK all"]);
}

fn stop_at_one_work_item(preparation: &[&str]) {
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
    let Some(printed) = under_gdb("-g -cl-opt-disable", &[preparation, &commands].concat()) else {
        return;
    };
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

/// What a process that runs the kernel leaves for perf: the map, and the jitdump file.
fn for_perf(options: &str, check: impl FnOnce(String, Vec<u8>)) {
    in_own_process_with(&[("TREFOIL_DEBUG", "perf"), ("TREFOIL_DRIVERS", "cpu")], || {
        run(options);
        let id = std::process::id();
        let [map, dump] =
            [format!("/tmp/perf-{id}.map"), format!("/tmp/jit-{id}.dump")].map(|path| {
                let bytes = fs::read(&path).unwrap();
                fs::remove_file(path).map(|()| bytes).unwrap()
            });
        check(String::from_utf8(map).unwrap(), dump);
    });
}

#[test]
fn perfs_map_names_the_kernel() {
    for_perf("", |map, _| {
        let words = Vec::from_iter(map.split_whitespace());
        let is_number = |word| u64::from_str_radix(word, 16).is_ok_and(|number| number > 0);
        assert!(
            is_number(words[0]) && is_number(words[1]) && words[2].starts_with("test.x"),
            "{map}"
        );
    });
}

#[test]
fn perfs_jitdump_has_the_lines_and_then_the_code() {
    for_perf("-g", |_, dump| {
        let word = |at: usize| u32::from_ne_bytes(*dump[at..].first_chunk().unwrap()) as usize;
        let long = |at: usize| usize::from_ne_bytes(*dump[at..].first_chunk().unwrap());
        let text = |at: usize| CStr::from_bytes_until_nul(&dump[at..]).unwrap().to_str().unwrap();
        assert_eq!((word(0), word(20)), (0x4a69_5444, std::process::id() as usize));
        let (table, load) = (word(8), word(8) + word(word(8) + 4));
        assert_eq!((word(table), word(load), long(table + 16)), (2, 0, long(load + 32)));
        let (name, start, size) = (text(load + 56), long(load + 32), long(load + 40));
        assert!(name.starts_with("test.x") && word(load + 4) == 56 + name.len() + 1 + size);

        let (mut row, mut lines) = (table + 32, Vec::new());
        for _ in 0..long(table + 24) {
            assert!((start..=start + size).contains(&long(row)));
            assert!(text(row + 16).ends_with("/source.cl"), "{}", text(row + 16));
            lines.push(word(row + 8));
            row += 16 + text(row + 16).len() + 1;
        }
        assert!(row == load && lines.contains(&2) && lines.contains(&9), "{lines:?}");
    });
}
