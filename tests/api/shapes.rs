//! The CPU compiles a kernel for each shape of launch. All that code gives the same results.

use trefoil_tests::images::{description, format};
use trefoil_tests::*;

const ITEMS: usize = 4096;

#[test]
fn groups_of_any_size_know_their_ids() {
    let fixture = Fixture::new();
    let source = "kernel void test(global uint4 *out) {
        uint x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
        out[y * get_global_size(0) + x] = (uint4)(get_group_id(0) + 1000 * get_num_groups(0),
            get_local_id(0) + 1000 * get_local_size(0), get_group_id(1), get_local_id(1));
    }";
    let (kernel, [width, height]) = (fixture.kernel(source, ""), [192u32, 6]);
    for [x, y] in [[1u32, 1], [2, 1], [3, 2], [4, 3], [1, 6], [8, 1], [24, 2], [64, 1], [1, 1]] {
        let out = fixture.buffer(&vec![[0u32; 4]; (width * height) as usize]);
        set_arguments(&kernel, &[Arg::Object(&out)]);
        let [global, local] = [[width, height], [x, y]].map(|size| size.map(|n| n as usize));
        fixture.launch_from(&kernel, &[5, 7], &global, &local).unwrap();
        let ids = |at| {
            let (column, row) = (at % width, at / width);
            [column / x + 1000 * (width / x), column % x + 1000 * x, row / y, row % y]
        };
        assert_eq!(fixture.read::<[u32; 4]>(&out), Vec::from_iter((0..width * height).map(ids)));
    }
}

#[test]
fn relaxed_maths_gives_the_same_bits_in_any_shape_and_from_a_binary() {
    let fixture = Fixture::new();
    let source = "kernel void test(global float *o, global const float *a) {
        int i = get_group_id(0) * get_local_size(0) + get_local_id(0);
        float sum = 0;
        for (int k = 0; k < 40 + a[0]; k++) sum += a[i + k] * a[k] / sqrt(a[i] + k) + exp(a[i + k]) / 3;
        o[i] = sum + (uint)(sum * 1e6f);
    }";
    let program = fixture.program(source, "-cl-fast-relaxed-math");
    let input = fixture.buffer(&Vec::from_iter((0..ITEMS + 64).map(|at| 1.5 + (at as f32).sin())));
    let run = |kernel: &Owned, global: usize, local: usize| {
        let out = fixture.buffer(&vec![0u32; global]);
        fixture.run(kernel, &[Arg::Object(&out), Arg::Object(&input)], &[global], &[local]);
        fixture.read::<u32>(&out)
    };
    let kernel = kernel_of(&program, "test");
    let expected = run(&kernel, ITEMS, 64);
    for (global, local) in [(1, 1), (ITEMS, 1), (ITEMS, 4), (ITEMS, 16), (300, 100)] {
        assert_eq!(run(&kernel, global, local), expected[..global], "{global} by {local}");
    }
    let stored = fixture.stored(&binary_of(&program)).unwrap();
    ok!(build(&stored, ""));
    assert_eq!(run(&kernel_of(&stored, "test"), ITEMS, 64), expected);
}

#[test]
fn a_stride_may_change_from_launch_to_launch() {
    let fixture = Fixture::new();
    let source = "kernel void test(global int *o, int step, long far) {
        o[get_global_id(0) * step] = (get_global_id(0) * far) >> 8;
    }";
    let kernel = fixture.kernel(source, "");
    for (step, far) in [(1, 3i64), (3, 3), (3, 3 + (1 << 32)), (2, -1), (9, 1), (4, 2), (1, 3)] {
        let out = fixture.buffer(&vec![0i32; ITEMS * step]);
        let step_value = step as i32;
        let arguments = [Arg::Object(&out), Arg::value(&step_value), Arg::value(&far)];
        fixture.run(&kernel, &arguments, &[ITEMS], &[]);
        let value =
            |at: usize| if at.is_multiple_of(step) { ((at / step) as i64 * far) >> 8 } else { 0 };
        let expected = Vec::from_iter((0..ITEMS * step).map(|at| value(at) as i32));
        assert_eq!(fixture.read::<i32>(&out), expected, "{step}, {far}");
    }
}

#[test]
fn sums_along_rows_are_the_same_at_any_pitch() {
    let fixture = Fixture::new();
    let source = "kernel void test(global uint *o, global const uint *a, int pitch, int n) {
        uint sum = 0;
        for (int k = 0; k < n; k++) sum = 3 * sum + a[get_global_id(0) * pitch + k];
        o[get_global_id(0)] = sum;
    }";
    let values = Vec::from_iter((0..1u32 << 20).map(|at| at.wrapping_mul(at)));
    let (kernel, input) = (fixture.kernel(source, ""), fixture.buffer(&values));
    for pitch in [1024u32, 1000, 512, 77] {
        let out = fixture.buffer(&[0u32; 1024]);
        let arguments =
            [Arg::Object(&out), Arg::Object(&input), Arg::value(&pitch), Arg::value(&70)];
        fixture.run(&kernel, &arguments, &[1024], &[]);
        let sum = |row: &[u32]| {
            row[..70].iter().fold(0, |sum: u32, &it| sum.wrapping_mul(3).wrapping_add(it))
        };
        let expected = Vec::from_iter(values.chunks(pitch as usize).take(1024).map(sum));
        assert_eq!(fixture.read::<u32>(&out), expected, "{pitch}");
    }
}

#[test]
fn rows_that_share_loads_keep_their_own_sums_and_edges() {
    let fixture = Fixture::new();
    let plain = "kernel void test(global int *c, global const int *a, int n, int height) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < n && y < height)
            for (int k = 0; k < n; k++) c[y * n + x] += a[y * n + k] * a[k * n + x];
    }";
    let tiled = "kernel void test(global int *c, global const int *a, int n, int height) {
        local int tile[16][16];
        int x = get_global_id(0), y = get_global_id(1), sum = 0;
        for (int start = 0; start < n; start += 16) {
            for (int k = get_local_id(1); k < 16; k += get_local_size(1))
                tile[k][get_local_id(0)] = start + k < n && x < n ? a[(start + k) * n + x] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int k = 0; k < 16; k++) sum += a[y * n + start + k] * tile[k][get_local_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (x < n && y < height) c[y * n + x] = sum;
    }";
    let values = Vec::from_iter((0..200 * 200).map(|at| at % 23 - 9));
    let input = fixture.buffer(&values);
    for kernel in [plain, tiled].map(|source| fixture.kernel(source, "")) {
        for (n, height, rows, group) in
            [(128, 128, 128, 8), (128, 60, 64, 16), (70, 45, 48, 16), (100, 30, 33, 3)]
        {
            let out = fixture.buffer(&vec![0i32; n * rows]);
            let sizes = [n as i32, height as i32];
            let [width, limit] = sizes.each_ref().map(Arg::value);
            let arguments = [Arg::Object(&out), Arg::Object(&input), width, limit];
            fixture.run(&kernel, &arguments, &[n.next_multiple_of(16), rows], &[16, group]);
            let sum = |at: usize| {
                let terms = (0..n).map(|k| values[at / n * n + k] * values[k * n + at % n]);
                if at / n < height { terms.sum() } else { 0 }
            };
            assert_eq!(fixture.read::<i32>(&out), Vec::from_iter((0..n * rows).map(sum)), "{n}");
        }
    }
}

#[test]
fn a_loop_in_a_group_of_one_adds_in_its_own_order() {
    let Some(fixture) = crate::control_flow::on_cpu() else { return };
    let source = "typedef struct { float x, y; double weight; float hits; } Point;
    kernel void test(global float4 *o, global const float *a, int n) {
        Point points[100];
        int i = get_group_id(0) * get_local_size(0) + get_local_id(0);
        for (int j = 0; j < n; j++)
            points[j].x = a[i + j], points[j].y = a[2 * j], points[j].weight = j, points[j].hits = 0;
        float3 pull = (float3)(0, 0, a[i]);
        uint skipped = i * 2654435761u;
        for (int j = 0; j < n; j++, skipped >>= 1) {
            float2 d = (float2)(points[j].x, points[j].y) - a[i];
            float r = rsqrt(dot(d, d) + 0.1f) * native_exp(d.x) * (float)points[j].weight;
            if (r < 20 * i && !(skipped & 1)) {
                pull.xy -= d * r;
                pull.z += r;
                points[j].hits += r;
            }
            pull.z += d.y;
            if (d.x > d.y) pull.y += d.x;
        }
        o[i] = (float4)(pull, points[i % n].hits);
    }";
    let kernel = fixture.kernel(source, "");
    let input = fixture.buffer(&Vec::from_iter((0..512).map(|at| (at as f32).sin())));
    for n in [1, 16, 37, 100] {
        let run = |global: usize, local: usize| {
            let out = fixture.buffer(&vec![[0u32; 4]; global]);
            let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&n)];
            fixture.run(&kernel, &arguments, &[global], &[local]);
            fixture.read::<[u32; 4]>(&out)
        };
        assert_eq!(run(4, 1), run(256, 64)[..4], "{n} rounds");
    }
}

#[test]
fn a_guard_keeps_out_only_the_work_items_beyond_it() {
    let fixture = Fixture::new();
    type Holds = fn(i32, i32, i32) -> bool;
    let guards: [(&str, Holds); 4] = [
        ("x < n && y < n - 90", |x, y, n| x < n && y < n - 90),
        ("!((uint)x >= n || y == 2)", |x, y, n| (x as u32) < n as u32 && y != 2),
        ("n > x && x > 40", |x, _, n| n > x && x > 40),
        ("x < n || y == 1", |x, y, n| x < n || y == 1),
    ];
    for (guard, holds) in guards {
        let source = format!(
            "kernel void test(global int *o, int n) {{
                int x = get_global_id(0), y = get_global_id(1);
                if ({guard}) o[y * 1024 + x - 7] = 1;
            }}"
        );
        let kernel = fixture.kernel(&source, "");
        for n in [-3, 0, 8, 100, 263, 264, 2000] {
            let out = fixture.buffer(&vec![0i32; 1024 * 16]);
            set_arguments(&kernel, &[Arg::Object(&out), Arg::value(&n)]);
            fixture.launch_from(&kernel, &[7, 0], &[1024, 16], &[64, 1]).unwrap();
            let expected = (0..1024 * 16).map(|at| holds(at % 1024 + 7, at / 1024, n).into());
            assert_eq!(fixture.read::<i32>(&out), Vec::<i32>::from_iter(expected), "{guard}, {n}");
        }
    }
}

#[test]
fn a_binary_reads_an_image_alike_in_short_and_long_launches() {
    let Some(fixture) = crate::control_flow::on_cpu() else { return };
    let source = "kernel void test(global float4 *o, read_only image2d_t in) {
        const sampler_t linear = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;
        int i = get_global_id(0);
        o[i] = read_imagef(in, linear, (float2)(i * 0.37f, i % 5 * 0.6f)) * 3 + sqrt(i + 1.0f);
    }";
    let stored = fixture.stored(&binary_of(&fixture.program(source, "-cl-fast-relaxed-math")));
    let stored = stored.unwrap();
    ok!(build(&stored, ""));
    let pixels = Vec::from_iter((0..64 * 4 * 4).map(|at| (at * 37) as u8));
    let (format, host) = (format(CL_RGBA, CL_UNORM_INT8), input(&pixels).cast_mut());
    let size = description(CL_MEM_OBJECT_IMAGE2D, [64, 4, 1]);
    let image = crate::images::image(&fixture, CL_MEM_COPY_HOST_PTR, format, size, host).unwrap();
    let run = |kernel: &Owned, items: usize| {
        let out = fixture.buffer(&vec![[0u32; 4]; items]);
        fixture.run(kernel, &[Arg::Object(&out), Arg::Object(&image)], &[items], &[]);
        fixture.read::<[u32; 4]>(&out)[..128].to_vec()
    };
    let (kernel, fresh) =
        (kernel_of(&stored, "test"), fixture.kernel(source, "-cl-fast-relaxed-math"));
    let expected = run(&fresh, 128);
    assert_eq!([run(&kernel, 128), run(&kernel, 1 << 16)], [expected.clone(), expected]);
}
