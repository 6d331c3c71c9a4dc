//! Kernels that are hard to run with work-items side by side.

use trefoil_tests::*;

/// Runs 200 work-items in groups of 100, and gives what they leave in as many zeroes.
pub fn results(fixture: &Fixture, source: &str) -> Vec<u32> {
    let out = fixture.buffer(&[0u32; 200]);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&out)], &[200], &[100]);
    fixture.read(&out)
}

pub fn on_cpu() -> Option<Fixture> {
    let fixture = Fixture::new();
    let is_cpu = fixture.device_info(CL_DEVICE_TYPE).get::<u64>() == CL_DEVICE_TYPE_CPU;
    fixture.only_if(is_cpu, "the CPU driver's promises")
}

#[test]
fn a_built_in_function_may_be_given_a_variable_that_only_some_have_set() {
    let fixture = Fixture::new();
    for call in [
        "work_group_broadcast(ticket, 0)",
        "sub_group_broadcast(ticket, 0)",
        "select(0u, ticket, is_first)",
        "is_first * (sin(as_float(ticket)) > 2)",
    ] {
        let source = format!(
            "kernel void test(global uint *out) {{
                uint ticket, is_first = get_local_id(0) == 0;
                if (is_first) ticket = atomic_inc(out);
                out[1 + get_global_id(0)] = {call};
            }}"
        );
        let (kernel, out) = (fixture.kernel(source, "-cl-std=CL3.0"), fixture.buffer(&[0u32; 201]));
        fixture.run(&kernel, &[Arg::Object(&out)], &[200], &[100]);
        assert_eq!(fixture.read::<u32>(&out)[0], 2, "{call}");
    }
}

#[test]
fn a_switch_may_jump_into_a_loop() {
    let source = "kernel void test(global uint *out) {
        uint id = get_global_id(0), a = id, rounds = id / 4 + 1;
        switch (id % 4) {
        case 0: do { a = a * 3 + 1;
        case 1:      a ^= rounds;
        case 2:      a += 7;
        case 3:      a *= 5; } while (--rounds);
        }
        out[id] = a;
    }";
    let expected = |id: u32| {
        let steps =
            (1..=id / 4 + 1).rev().flat_map(|rounds| (0..4).map(move |step| (rounds, step)));
        steps.skip(id as usize % 4).fold(id, |a, (rounds, step)| match step {
            0 => a.wrapping_mul(3).wrapping_add(1),
            1 => a ^ rounds,
            2 => a.wrapping_add(7),
            _ => a.wrapping_mul(5),
        })
    };
    assert_eq!(results(&Fixture::new(), source), (0..200).map(expected).collect::<Vec<_>>());
}

#[test]
fn a_local_index_may_wrap_in_the_work_items_that_do_not_use_it() {
    let source = "kernel void test(global uint *out) {
        local uint table[100];
        uint id = get_local_id(0);
        table[id] = id + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        uint index = id * 0x9e3779b1u - 5 * 0x9e3779b1u + get_group_id(0);
        if (index < 100) out[get_global_id(0)] = table[index];
    }";
    let mut expected = vec![0; 200];
    (expected[5], expected[105]) = (1, 2);
    assert_eq!(results(&Fixture::new(), source), expected);
}

#[test]
fn work_items_may_all_add_to_one_float_by_swapping() {
    for start in ["", "barrier(CLK_GLOBAL_MEM_FENCE);"] {
        let source = format!(
            "kernel void test(global uint *out) {{
                {start}
                uint seen = 0, old;
                do seen = atomic_cmpxchg(out, old = seen, as_uint(as_float(seen) + get_global_id(0)));
                while (seen != old);
            }}"
        );
        assert_eq!(f32::from_bits(results(&Fixture::new(), &source)[0]), 19900.);
    }
}

#[test]
fn a_lock_passes_plain_memory_from_group_to_group() {
    let Some(fixture) = Fixture::with("__opencl_c_atomic_order_acq_rel") else { return };
    let source = "kernel void test(global uint *sum, global atomic_uint *lock) {
        for (int round = 0; round < 4; round++) {
            while (atomic_exchange_explicit(lock, 1, memory_order_acquire, memory_scope_device)) {}
            *sum += get_group_id(0);
            atomic_fetch_sub_explicit(lock, 1, memory_order_release, memory_scope_device);
        }
    }";
    let buffers = [(); 2].map(|()| fixture.buffer(&[0u32]));
    let kernel = fixture.kernel(source, "-cl-std=CL3.0");
    fixture.run(&kernel, &buffers.each_ref().map(Arg::Object), &[200], &[1]);
    assert_eq!(fixture.read::<u32>(&buffers[0]), [4 * 199 * 100]);
}

#[test]
fn arrays_have_the_alignment_that_they_ask_for() {
    let Some(fixture) = on_cpu() else { return };
    let source = "kernel void test(global uint *out) {
        uint own[8] __attribute__((aligned(1024))), other[8];
        local uint shared[8] __attribute__((aligned(1024)));
        volatile size_t addresses[] = {(size_t)own, (size_t)other, (size_t)shared};
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = 1 + addresses[0] % 1024 + addresses[2] % 1024;
    }";
    assert_eq!(results(&fixture, source), [1; 200]);
}

/// The compiler cuts such a function into parts, across the outer loop, its exits and the array's life.
#[test]
fn hundreds_of_loops_in_a_loop_share_an_array_and_leave_early() {
    const NESTS: u32 = 130;
    let step = |n| {
        format!(
            "for (uint i = 0; i < (x & 3); i++) for (uint j = 0; j < 2; j++) a[j] += x ^ i;
            x = x * 5 + (a[{n} % 2] >> 3); if (x % 331 == {n}) break;\n"
        )
    };
    let source = format!(
        "kernel void test(global uint *out) {{
            uint x = get_global_id(0);
            for (uint turn = 0; turn < 3; turn++) {{ uint a[2] = {{turn, x}}; {} }}
            out[get_global_id(0)] = x;
        }}",
        (0..NESTS).map(step).collect::<String>()
    );
    let result = |mut x: u32| {
        for turn in 0..3 {
            let mut a = [turn, x];
            for n in 0..NESTS {
                (0..x & 3).for_each(|i| a = a.map(|sum| sum.wrapping_add(x ^ i)));
                x = x.wrapping_mul(5).wrapping_add(a[n as usize % 2] >> 3);
                if x % 331 == n {
                    return x;
                }
            }
        }
        x
    };
    assert_eq!(results(&Fixture::new(), &source), Vec::from_iter((0..200).map(result)));
}

/// The compiler treats a function with this many loops and blocks in ways of its own.
#[test]
fn hundreds_of_loops_in_a_row_give_the_right_result() {
    const LOOPS: u32 = 260;
    let step = |n| format!("for (uint i = 0; i < (x >> 9 & 3); i++) y = y * {n} + x; x ^= y;\n");
    let source = format!(
        "kernel void test(global uint *out) {{
            uint x = get_global_id(0) * 777, y = 1;
            {} out[get_global_id(0)] = x;
        }}",
        (0..LOOPS).map(step).collect::<String>()
    );
    let step = |(x, y): (u32, u32), n| {
        let y = (0..x >> 9 & 3).fold(y, |y, _| y.wrapping_mul(n).wrapping_add(x));
        (x ^ y, y)
    };
    let expected: Vec<_> = (0..40).map(|id| (0..LOOPS).fold((id * 777, 1), step).0).collect();
    let fixture = Fixture::new();
    let out = fixture.buffer(&[0u32; 40]);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&out)], &[40], &[]);
    assert_eq!(fixture.read::<u32>(&out), expected);
}

#[test]
fn a_hundred_barriers_may_stand_in_a_loop() {
    let steps: String = (0..50).map(|step| format!("PASS_ON({step})")).collect();
    let source = format!(
        "#define PASS_ON(step) ring[me] = value * 3 + step; barrier(CLK_LOCAL_MEM_FENCE); \
            value = ring[(me + 1) % 20]; barrier(CLK_LOCAL_MEM_FENCE);
        kernel void test(global uint *out, uint rounds) {{
            local uint ring[20];
            uint me = get_local_id(0), value = get_global_id(0);
            for (uint round = 0; round < rounds; round++) {{ {steps} }}
            out[get_global_id(0)] = value;
        }}"
    );
    let fixture = Fixture::new();
    let out = fixture.buffer(&[0u32; 60]);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&out), Arg::value(&3)], &[60], &[20]);
    let mut expected: Vec<u32> = (0..60).collect();
    for step in (0..150).map(|step| step % 50) {
        expected.iter_mut().for_each(|value| *value = value.wrapping_mul(3).wrapping_add(step));
        expected.chunks_mut(20).for_each(|ring| ring.rotate_left(1));
    }
    assert_eq!(fixture.read::<u32>(&out), expected);
}

#[test]
fn an_index_may_pass_through_many_wide_switches() {
    let cases: String =
        (1..24).map(|case| format!("case {case}: sum += sum >> {case}; break;")).collect();
    let source = format!(
        "kernel void test(global uint *out) {{
            size_t id = get_global_id(0), at = id + 8;
            uint sum = ~out[id] - id;
            #pragma unroll
            for (int round = 0; round < 8; round++)
                switch ((id + round) % 24) {{ case 0: at--; break; {cases} }}
            out[at - 8 + (id % 24 == 0 || id % 24 > 16)] = sum;
        }}"
    );
    let add = |sum: u32, case: u32| if case == 0 { sum } else { sum.wrapping_add(sum >> case) };
    let expected = (0..200).map(|id| (id..id + 8).map(|at| at % 24).fold(!id, add));
    assert!(results(&Fixture::new(), &source).into_iter().eq(expected));
}

#[test]
fn restrict_holds_for_one_call_of_a_function_with_hundreds_of_loops() {
    let kept = r#"_Pragma("nounroll") for (uint i = 0; i <= zero; i++) w[1] = w[1] * 3 + w[0];"#;
    let loops = format!("{kept} {}", "for (int i = 0; i < 2; i++) w[i] += i;".repeat(134));
    let source = format!(
        "static inline __attribute__((always_inline))
        void step_(global uint *restrict to, global uint *restrict from, uint zero) {{
            uint w[2] = {{zero, 0}};
            {loops} to[zero] = *from * 5 + w[1]; {loops}
        }}
        kernel void test(global uint *a, global uint *b, uint zero) {{
            #pragma unroll
            for (int turn = 0; turn < 3; turn++) {{
                step_(a, b, zero);
                global uint *old = a;
                a = b, b = old;
            }}
        }}"
    );
    let fixture = Fixture::new();
    let [a, b] = [1u32, 2].map(|value| fixture.buffer(&[value]));
    let arguments = [Arg::Object(&a), Arg::Object(&b), Arg::value(&0)];
    fixture.run(&fixture.kernel(source, ""), &arguments, &[1], &[]);
    assert_eq!([a, b].map(|buffer| fixture.read::<u32>(&buffer)[0]), [4404, 854]);
}

#[test]
fn a_branch_may_have_two_ways_into_one_loop() {
    let source = "kernel void test(global int *out, global const int *f, int n) {
        int i = get_global_id(0), j = 0;
        if (f[j++] < n) goto D; else if (f[i] == 7) goto C;
    A:  out[i] += 3; if (f[i] < n + 1) goto D;
        out[i] += 3; if (j++ < n + 2) goto D;
    C:  out[i] *= 2; if (f[j++] < n + 3) goto C; else if (f[i + 3] == 7) goto A;
    D:  out[i] += 1; if (f[j++] < n + 4) goto A;
    }";
    let fixture = Fixture::new();
    let (out, f) = (fixture.buffer(&[1; 4]), fixture.buffer(&[9, 7, 9, 9, 9, 9, 9, 9]));
    let arguments = [Arg::Object(&out), Arg::Object(&f), Arg::value(&0)];
    fixture.run(&fixture.kernel(source, ""), &arguments, &[4], &[4]);
    assert_eq!(fixture.read::<i32>(&out), [8, 3, 8, 8]);
}
