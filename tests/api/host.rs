//! The application is left as it was.

use std::arch::asm;

use trefoil_tests::*;

/// Whether `body` holds in a forked child, which has ten seconds.
fn holds_in_child(body: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    // SAFETY: the child leaves by _exit, and the parent waits for it.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(10);
                libc::_exit((!body()).into())
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    status == 0
}

fn divides(fixture: &Fixture, type_name: &str, operands: [u32; 2]) -> u32 {
    let source = format!("kernel void test(global {type_name} *a) {{ a[0] /= a[1]; }}");
    let buffer = fixture.buffer(&operands);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&buffer)], &[1], &[]);
    fixture.read(&buffer)[0]
}

#[test]
fn a_child_forked_before_any_context_works() {
    in_own_process_with(&[("TREFOIL_DRIVERS", "cpu")], || {
        assert_eq!(devices().len(), 1);
        assert!(holds_in_child(|| divides(&Fixture::new(), "int", [12, 4]) == 3));
    });
}

#[test]
fn a_child_forked_from_work_gets_errors_and_the_parent_goes_on() {
    in_own_process(|| {
        let fixture = Fixture::new();
        assert_eq!(divides(&fixture, "int", [12, 4]), 3);
        assert!(holds_in_child(|| call!(clFinish(*fixture.queue)) == CL_OUT_OF_RESOURCES));
        assert_eq!(divides(&fixture, "int", [12, 3]), 4);
    });
}

#[test]
fn a_division_that_would_trap_does_not() {
    let fixture = Fixture::new();
    for type_name in ["int", "uint"] {
        divides(&fixture, type_name, [1, 0]);
        divides(&fixture, type_name, [1 << 31, u32::MAX]);
    }
    assert_eq!(divides(&fixture, "int", [7, u32::MAX]), -7i32 as u32);
}

#[test]
fn the_floating_point_mode_neither_reaches_a_kernel_nor_is_changed() {
    const FLUSH_AND_ROUND_DOWN: u32 = 0x1f80 | 0x8040 | 0x2000;
    let mut after = 0u32;
    // SAFETY: the mode is this test's thread's alone, and no float is computed here.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &FLUSH_AND_ROUND_DOWN) };
    let denormal = divides(&Fixture::new(), "float", [f32::MIN_POSITIVE, 4.0].map(f32::to_bits));
    // SAFETY: it stores the mode in a local variable.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut after) };
    assert_eq!((denormal, after & !0x3f), (1 << 21, FLUSH_AND_ROUND_DOWN));
}
