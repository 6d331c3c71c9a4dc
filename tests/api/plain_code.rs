//! The code that a build falls back to gives the same results as any other.

use trefoil_tests::*;

use crate::control_flow::results;
use crate::printf::{COUNTING, assert_counts, check_lines_with};

const ALWAYS: [(&str, &str); 1] = [("TREFOIL_CC_FALLBACK", "always")];

fn with_plain_code(body: impl FnOnce(&Fixture)) {
    in_own_process_with(&ALWAYS, || body(&Fixture::new()));
}

#[test]
fn the_log_names_the_setting_unless_warnings_are_off() {
    with_plain_code(|fixture| {
        let log = |options| fixture.build_log(&fixture.program("kernel void test() {}", options));
        let warning = log("-Werror");
        assert!(warning.contains("plain, slower code, as TREFOIL_CC_FALLBACK"), "{warning}");
        assert!(!warning.contains("failed"), "{warning}");
        assert_eq!(log("-w"), "");
    });
}

#[test]
fn values_and_private_arrays_outlive_barriers() {
    let source = "kernel void test(global uint *out) {
        local uint ring[100];
        uint id = get_local_id(0), value = get_global_id(0), seen[5];
        for (uint round = 0; round < 5 + out[get_global_id(0)]; round++) {
            ring[id] = value;
            barrier(CLK_LOCAL_MEM_FENCE);
            seen[round] = value = ring[(id + 1) % 100];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[get_global_id(0)] = seen[id % 5];
    }";
    let expected = Vec::from_iter((0..200).map(|id| id / 100 * 100 + (id + id % 5 + 1) % 100));
    with_plain_code(|fixture| assert_eq!(results(fixture, source), expected));
}

#[test]
fn sub_groups_keep_their_size_and_their_functions() {
    let source = "kernel void test(global uint4 *out) {
        uint id = get_global_id(0);
        out[id] = (uint4)(get_max_sub_group_size(), sub_group_broadcast(id, 0),
                          sub_group_scan_inclusive_add(id), work_group_reduce_add(id));
    }";
    with_plain_code(|fixture| {
        let (kernel, out) =
            (fixture.kernel(source, "-cl-std=CL3.0"), fixture.buffer(&[[0u32; 4]; 100]));
        fixture.run(&kernel, &[Arg::Object(&out)], &[100], &[100]);
        let mut size = 0usize;
        ok!(clGetKernelSubGroupInfo(
            *kernel,
            fixture.device(),
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
            size_of::<usize>(),
            input(&[100usize]),
            size_of::<usize>(),
            output(std::slice::from_mut(&mut size)),
            null_mut()
        ));
        let size = size as u32;
        let expected = |id| [size, id - id % size, (id - id % size..=id).sum(), 99 * 50];
        assert_eq!(fixture.read::<[u32; 4]>(&out), Vec::from_iter((0..100).map(expected)));
    });
}

#[test]
fn work_items_get_their_turn_at_a_lock() {
    with_plain_code(|fixture| crate::waits::check_locks(fixture, "uint one = 1;", ""));
}

#[test]
fn printf_loses_nothing() {
    let body = |fixture: Fixture| {
        fixture.run(&fixture.kernel(COUNTING, ""), &[Arg::value(&3)], &[200], &[100]);
        Some(())
    };
    check_lines_with(&ALWAYS, body, |lines| assert_counts(&lines, 200, 3));
}
