//! Program-scope variables, which a program owns apart from its code.

use trefoil_tests::*;

const OPTIONS: &str = "-cl-std=CL3.0";

const COUNTER: &str = "global ulong count = 10, *global where = &count;
    kernel void add(global ulong *out) { *out = ++*where; }
    kernel void twice(global ulong *out) { *out = count *= 2; }";

fn with_variables() -> Option<Fixture> {
    Fixture::with("__opencl_c_program_scope_global_variables")
}

/// What one work-item of a kernel leaves in `N` zeroes.
fn run<const N: usize>(fixture: &Fixture, program: &Owned, name: &str) -> [u64; N] {
    let out = fixture.buffer(&[0u64; N]);
    fixture.run(&kernel_of(program, name), &[Arg::Object(&out)], &[1], &[]);
    fixture.read(&out).try_into().unwrap()
}

#[test]
fn each_program_s_variables_start_afresh() {
    let Some(fixture) = with_variables() else { return };
    let source = "global int given = 7, zeroes[3000];
    kernel void test(global int *out) { out[1] = given++, out[0] = zeroes[*out]++; }";
    // The second program may get the memory of the first.
    for _ in 0..2 {
        let (kernel, out) = (fixture.kernel(source, OPTIONS), fixture.buffer(&[2999, 0]));
        fixture.run(&kernel, &[Arg::Object(&out)], &[1], &[]);
        assert_eq!(fixture.read::<i32>(&out), [0, 7]);
    }
}

#[test]
fn a_program_s_kernels_share_them_and_programs_do_not() {
    let Some(fixture) = with_variables() else { return };
    let [first, second] = [(); 2].map(|()| fixture.program(COUNTER, OPTIONS));
    assert_eq!(run(&fixture, &first, "add"), [11]);
    assert_eq!(run(&fixture, &second, "twice"), [20]);
    assert_eq!(run(&fixture, &first, "twice"), [22]);
    assert_eq!(run(&fixture, &second, "add"), [21]);
}

#[test]
fn another_build_and_a_stored_binary_start_from_the_initializers() {
    let Some(fixture) = with_variables() else { return };
    let program = fixture.program(COUNTER, OPTIONS);
    assert_eq!(run(&fixture, &program, "add"), [11]);
    let stored = fixture.stored(&binary_of(&program)).unwrap();
    for program in [&stored, &program] {
        assert_eq!(build(program, OPTIONS), CL_SUCCESS);
        assert_eq!(run(&fixture, program, "add"), [11]);
        assert_eq!(run(&fixture, program, "twice"), [22]);
    }
}

#[test]
fn launches_of_any_shape_share_them() {
    let Some(fixture) = with_variables() else { return };
    let source = "kernel void test(global uint *out, global uint *other) {
        static global uint items;
        if (*other) *out = items; else atomic_inc(&items);
    }";
    let kernel = fixture.kernel(source, OPTIONS);
    let [out, zero, one] = [0u32, 0, 1].map(|value| fixture.buffer(&[value]));
    // The shapes, and whether the buffers overlap, choose among a kernel's variants.
    for (first, global) in [(&out, &[3][..]), (&zero, &[1024]), (&out, &[7, 5]), (&out, &[64, 8])] {
        fixture.run(&kernel, &[Arg::Object(first), Arg::Object(&zero)], global, &[]);
    }
    fixture.run(&kernel, &[Arg::Object(&out), Arg::Object(&one)], &[1], &[]);
    assert_eq!(fixture.read::<u32>(&out), [3 + 1024 + 35 + 512]);
}

#[test]
fn initializers_may_point_to_variables_and_to_constants() {
    let Some(fixture) = with_variables() else { return };
    let source = r#"constant int primes[] = {2, 3, 5, 7};
    global int numbers[4] = {10, 20, 30, 40};
    global struct node { char tag; global struct node *next; } last = {'z', 0}, ring = {'r', &ring};
    global int *global third = numbers + 2;
    int *global generic_second = &numbers[1];
    constant int *global prime = primes + 3;
    constant char *global text = "trefoil";
    global int *constant ends[] = {numbers, numbers + 3};
    kernel void change(global ulong *out) { numbers[2]++, *ends[*out + 1] += 2, prime--, text++; }
    kernel void test(global ulong *out) {
        out[0] = *third, out[1] = *generic_second, out[2] = numbers[3];
        out[3] = *prime, out[4] = prime - primes, out[5] = text[1];
        out[6] = ring.next->next->tag, out[7] = last.next == 0;
    }"#;
    let program = fixture.program(source, OPTIONS);
    let [r, e] = [b'r', b'e'].map(u64::from);
    assert_eq!(run(&fixture, &program, "test"), [30, 20, 40, 7, 3, r, r, 1]);
    run::<1>(&fixture, &program, "change");
    assert_eq!(run(&fixture, &program, "test"), [31, 20, 42, 5, 2, e, r, 1]);
}

#[test]
fn they_have_the_alignment_that_they_ask_for() {
    let Some(fixture) = with_variables() else { return };
    for alignment in [256, 4096, 1 << 16, 1 << 21] {
        let source = format!(
            "global char before = 1;
            global long16 wide = 2;
            global char aligned __attribute__((aligned({alignment}))) = 3, *global pointer = &aligned;
            kernel void test(global ulong *out) {{
                out[0] = (ulong)&wide, out[1] = (ulong)&aligned, out[2] = before + wide.sf * *pointer;
            }}"
        );
        let [wide, aligned, sum] = run(&fixture, &fixture.program(source, OPTIONS), "test");
        assert_eq!([wide % 128, aligned % alignment, sum], [0, 0, 7], "{alignment}");
    }
}
