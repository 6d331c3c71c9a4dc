//! `__builtin_trap()` and its kin.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use trefoil_tests::*;

use crate::children::device_queue;
use crate::printf::check_lines;
use crate::subroutines::LARGE;

const ITEMS: usize = 1024;

/// The work-item whose id is `guilty` takes the way to the trap in `body`.
fn source(body: &str) -> String {
    format!(
        "__attribute__((noinline)) void check(bool holds) {{ if (!holds) __builtin_trap(); }}
        __attribute__((noinline, noreturn)) void fail(void) {{ __builtin_trap(); }}
        kernel void test(global int *out, int guilty) {{
            int id = get_global_id(0);
            bool traps = id == guilty;
            {body}
            out[id] = id;
        }}"
    )
}

/// The launch's status, and whether all work-items have stored their ids.
fn outcome(fixture: &Fixture, kernel: &Owned, guilty: i32) -> (cl_int, bool) {
    let out = fixture.buffer(&[-1; ITEMS]);
    set_arguments(kernel, &[Arg::Object(&out), Arg::value(&guilty)]);
    let status = wait(&fixture.launch(kernel, &[ITEMS], &[256]).unwrap());
    (status, fixture.read::<i32>(&out).into_iter().eq(0..ITEMS as i32))
}

const TRAPPED: (cl_int, bool) = (CL_OUT_OF_RESOURCES, false);

#[test]
fn a_trap_fails_its_launch_and_no_other() {
    let fixture = Fixture::new();
    for body in [
        "if (traps) __builtin_trap();",
        "if (traps) __builtin_debugtrap();",
        "check(!traps);",
        "if (traps) fail();",
        "switch (id - guilty) { case 0: fail(); case 5: out[id] = 5; break; case -9999: fail(); }",
        "switch (traps ? 9 : id & 1) { case 0: out[id] = 0; case 1: break; default: fail(); }",
        "for (int i = 0; i < id % 7 + 1; i++) check(!traps || i < id % 7);",
        "if (guilty >= 0) { barrier(CLK_LOCAL_MEM_FENCE); fail(); }",
    ] {
        let kernel = fixture.kernel(source(body), "");
        for guilty in [0, 777] {
            assert_eq!(outcome(&fixture, &kernel, guilty), TRAPPED, "{body}");
            assert_eq!(outcome(&fixture, &kernel, -1), (CL_COMPLETE, true), "{body}");
        }
    }
}

/// What the guilty work-item has not written or sent would be a wild index.
#[test]
fn no_work_item_hangs_at_a_barrier_or_uses_what_is_missing() {
    let Some(fixture) = Fixture::with("__opencl_c_work_group_collective_functions") else { return };
    for body in [
        "local long places[256]; int me = get_local_id(0);
         for (int round = 0; round < 3; round++) {
             places[me] = 1L << 40;
             barrier(CLK_LOCAL_MEM_FENCE);
             check(!traps || round < 1);
             places[me] = 0;
             barrier(CLK_LOCAL_MEM_FENCE);
             out[id + places[255 - me]] = 0;
             barrier(CLK_LOCAL_MEM_FENCE);
         }",
        "check(!traps); out[id + ((256L - work_group_reduce_add(1)) << 40)] = 0;",
        "check(!traps); out[id + (((long)get_sub_group_size() - sub_group_reduce_add(1)) << 40)] = 0;",
    ] {
        let kernel = fixture.kernel(source(body), "-cl-std=CL3.0");
        for guilty in [0, 100, 1023] {
            assert_eq!(outcome(&fixture, &kernel, guilty), TRAPPED, "{body}");
        }
        assert_eq!(outcome(&fixture, &kernel, -1), (CL_COMPLETE, true), "{body}");
    }
}

/// Without a barrier only the first sub-group is sure to run, so the guilty one is in that.
#[test]
fn a_trap_ends_loops_that_nothing_else_would() {
    let fixture = Fixture::new();
    for (body, guilty) in [
        ("for (int i = 0;; i++) check(!traps || i < 100);", 0),
        ("for (int i = 0;; i++) { if (id & 1) continue; if (traps && i == 9) fail(); }", 0),
        ("for (;;) if (traps) { for (int i = 0; i <= guilty; i++) out[i] = 1; fail(); }", 0),
        ("if (!traps) for (;;); fail();", 0),
        ("while (atomic_xchg(out + 1, 0) == 0); check(guilty < 0); atomic_xchg(out + 1, 1);", 0),
        ("check(!traps); while (atomic_or(out, 0) != 0);", 0),
        ("for (int i = 0;; i++) { check(!traps || i < 3); barrier(CLK_LOCAL_MEM_FENCE); }", 200),
    ] {
        assert_eq!(outcome(&fixture, &fixture.kernel(source(body), ""), guilty), TRAPPED, "{body}");
    }
}

#[test]
fn a_trap_ends_a_loop_in_a_subroutine() {
    let fixture = Fixture::new();
    let spin =
        "uint spin(global int *out, uint x) { BULK(x) while (out[0] < 0) out[1] = x++; return x; }";
    let body = "check(!traps); out[2] = spin(out, spin(out, id));";
    let kernel = fixture.kernel(format!("{LARGE} {spin} {}", source(body)), "");
    assert_eq!(outcome(&fixture, &kernel, 0), TRAPPED);
}

#[test]
fn of_launches_that_are_queued_together_only_the_guilty_fail() {
    let fixture = Fixture::new();
    let (kernel, out) = (fixture.kernel(source("check(!traps);"), ""), fixture.buffer(&[0; 64]));
    let events = [-1, 3, -1, 9, 9, -1].map(|guilty: i32| {
        set_arguments(&kernel, &[Arg::Object(&out), Arg::value(&guilty)]);
        fixture.launch(&kernel, &[64], &[]).unwrap()
    });
    assert_eq!(call!(clFinish(*fixture.queue)), CL_OUT_OF_RESOURCES);
    assert_eq!(events.map(|event| status(&event) < 0), [false, true, false, true, true, false]);
    ok!(clFinish(*fixture.queue));
}

#[test]
fn what_was_printed_before_a_trap_is_kept() {
    let body = r#"for (int i = 0; traps && i < 20000; i++) printf("%d\n", i);
                  if (traps) { printf("%s\n", "last"); fail(); }"#;
    let run = |fixture: Fixture| {
        assert_eq!(outcome(&fixture, &fixture.kernel(source(body), ""), 300), TRAPPED);
        Some(())
    };
    let expected = (0..20_000).map(|i| i.to_string()).chain(["last".into()]);
    check_lines(run, |lines| assert!(lines.into_iter().eq(expected)));
}

/// What the context's callback is told of a launch that must trap.
fn message(
    mut fixture: Fixture,
    body: &str,
    prepare: impl FnOnce(&Fixture) -> Option<Owned>,
) -> String {
    unsafe extern "C" fn note(text: *const c_char, _: *const c_void, _: usize, to: *mut c_void) {
        // SAFETY: the text ends in NUL, and `to` is the variable below, which outlives the context.
        let (text, to) = unsafe { (CStr::from_ptr(text), &*to.cast::<Mutex<String>>()) };
        *to.lock().unwrap() += &text.to_string_lossy();
    }
    let heard = Mutex::new(String::new());
    let to = (&raw const heard).cast_mut().cast();
    let context = create!(clCreateContext(null(), 1, &fixture.device(), Some(note), to));
    fixture.context = Owned::context(context.unwrap());
    fixture.queue = fixture.new_queue(0);
    let _kept = prepare(&fixture);
    assert_eq!(outcome(&fixture, &fixture.kernel(source(body), "-cl-std=CL3.0"), 70).0, TRAPPED.0);
    heard.lock().unwrap().clone()
}

#[test]
fn the_message_names_the_kernel_the_trap_and_the_work_item() {
    for trap in ["__builtin_trap()", "__builtin_debugtrap()"] {
        let text = message(Fixture::new(), &format!("if (traps) {trap};"), |_| None);
        let expected = format!("kernel 'test' has stopped at {trap} in the work-item (70, 0, 0)");
        assert!(text.contains(&expected), "{text}");
    }
}

#[test]
fn a_child_s_trap_fails_the_launch_from_the_host() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let body = "if (traps) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT,
                                          ndrange_1D(8), ^{ check(get_global_id(0) != 5); });";
    let text = message(fixture, body, |on| Some(device_queue(on, CL_QUEUE_ON_DEVICE_DEFAULT)));
    assert!(text.contains("test_block_invoke") && text.contains("(5, 0, 0)"), "{text}");
}
