//! On the CPU, vectors and structs may lie at any element's address.

use trefoil_tests::*;

use crate::control_flow::on_cpu;

const ITEMS: usize = 64;

/// A buffer over `memory`, one float past a 128-byte boundary.
fn misaligned(fixture: &Fixture, memory: &mut [f32]) -> Owned {
    let start = memory.as_ptr().align_offset(128) + 1;
    let floats = &mut memory[start..][..16 * ITEMS];
    floats.iter_mut().zip(0u16..).for_each(|(float, number)| *float = number.into());
    let (size, host) = (size_of_val(floats), output(floats));
    Owned::memory(
        create!(clCreateBuffer(*fixture.context, CL_MEM_USE_HOST_PTR, size, host)).unwrap(),
    )
}

#[test]
fn host_memory_needs_only_the_alignment_of_an_element() {
    let Some(fixture) = on_cpu() else { return };
    let bodies = [
        "o[i] = a[(i * step) % N];",
        "if (i == 0) for (int j = 0; j < N; j++) o[j] = a[(j * step) % N];",
        "T t[2] = {a[0], a[(i * step) % N]}; o[i] = t[step & 1];",
        "local T t[N]; event_t e = async_work_group_copy((local float4 *)t, (global float4 *)a, N * sizeof(T) / 16, 0);
            wait_group_events(1, &e); o[i] = t[(i * step) % N];",
    ];
    let types = [("float4", 4), ("float8", 8), ("float16", 16), ("struct { float4 a, b; }", 8)];
    for ((ty, length), body) in types.into_iter().flat_map(|ty| bodies.map(|body| (ty, body))) {
        let source = format!(
            "typedef {ty} T;
            kernel void test(global T *o, global T *a, int step) {{ int i = get_global_id(0); {body} }}"
        );
        let mut memory = [(); 2].map(|()| vec![0f32; 16 * ITEMS + 64]);
        let [out, input] = memory.each_mut().map(|memory| misaligned(&fixture, memory));
        let kernel = fixture.kernel(source, &format!("-D N={ITEMS}"));
        let expected = (0..ITEMS * length).map(|at| at / length * 7 % ITEMS * length + at % length);
        let expected: Vec<_> = expected.map(|number| number as f32).collect();
        // Groups of one take the scalar code, where there is any.
        for local in [ITEMS, 1] {
            let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&7i32)];
            fixture.run(&kernel, &arguments, &[ITEMS], &[local]);
            assert_eq!(fixture.read::<f32>(&out)[..expected.len()], expected, "{ty}: {body}");
        }
    }
}

#[test]
fn any_floats_address_may_be_cast_to_a_vectors() {
    let Some(fixture) = on_cpu() else { return };
    for (space, array) in [
        ("global", "global float *t = a;"),
        ("local", "local float t[80];"),
        ("private", "float t[80];"),
    ] {
        let source = format!(
            "kernel void test(global float *out, global float *a, int rounds) {{
                {array}
                for (int i = 0; i < 80; i++) t[i] = i;
                float4 sum = 0;
                for (int i = 0; i < rounds; i++) sum += *({space} float4 *)(t + i);
                *(global float4 *)(out + 1) = sum;
            }}"
        );
        let (out, scratch) = (fixture.buffer(&[0f32; 5]), fixture.buffer(&[0f32; 80]));
        let arguments = [Arg::Object(&out), Arg::Object(&scratch), Arg::value(&70i32)];
        fixture.run(&fixture.kernel(source, ""), &arguments, &[1], &[]);
        assert_eq!(fixture.read::<f32>(&out), [0., 2415., 2485., 2555., 2625.], "{space}");
    }
}
