//! Compute shaders as kernels.

mod errors;
mod values;

use trefoil_tests::*;

const TWINS: &str = include_str!("twins.cl");

fn vulkan_program(fixture: &Fixture, glsl: &str, options: &[&str]) -> Owned {
    fixture.module(&vulkan_module(glsl, options)).unwrap()
}

/// The kernel `main` from WGSL, from GLSL, and from the SPIR-V of two versions of Vulkan.
fn shaders(fixture: &Fixture, wgsl: &str, glsl: &str) -> Vec<Owned> {
    let mut programs = vec![fixture.program(wgsl, "-x wgsl"), fixture.program(glsl, "-x glsl")];
    for version in ["vulkan1.0", "vulkan1.3"] {
        let program = vulkan_program(fixture, glsl, &["--target-env", version]);
        assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
        programs.push(program);
    }
    programs.iter().map(|program| kernel_of(program, "main")).collect()
}

/// Small whole numbers, whose sums are exact in any order.
fn numbers(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.i8(..).into()).collect()
}

/// What one work-item of a shader makes of a buffer.
fn run_once<T: bytemuck::Pod>(
    fixture: &Fixture,
    source: &str,
    options: &str,
    data: &[T],
) -> Vec<T> {
    let (kernel, buffer) =
        (kernel_of(&fixture.program(source, options), "main"), fixture.buffer(data));
    fixture.run(&kernel, &[Arg::Object(&buffer)], &[1], &[]);
    fixture.read(&buffer)
}

#[test]
fn reductions_match_their_twin() {
    let (fixture, values) = (Fixture::new(), numbers(1000));
    let sums = |kernel: &Owned| {
        let buffers =
            [fixture.buffer(&values), fixture.buffer(&[0f32; 16]), fixture.buffer(&[999])];
        fixture.run(kernel, &buffers.each_ref().map(Arg::Object), &[1024], &[64]);
        fixture.read::<f32>(&buffers[1])
    };
    let twin = sums(&kernel_of(&fixture.program(TWINS, ""), "reduce"));
    assert_eq!(twin.iter().sum::<f32>(), values[..999].iter().sum::<f32>());
    for kernel in shaders(&fixture, include_str!("reduce.wgsl"), include_str!("reduce.comp")) {
        assert_eq!(sums(&kernel), twin);
    }
}

#[test]
fn tiled_products_match_their_twin() {
    let (fixture, [m, n, k]) = (Fixture::new(), [21, 30, 19]);
    let (a, b) = (numbers(m * k), numbers(k * n));
    let product = |kernel: &Owned| {
        let [a, b, c] = [&a, &b, &vec![0.0; m * n]].map(|values| fixture.buffer(values));
        let shape = fixture.buffer(&[m, n, k, 0].map(|size| size as u32));
        fixture.run(kernel, &[&a, &b, &c, &shape].map(Arg::Object), &[32, 24], &[8, 8]);
        fixture.read::<f32>(&c)
    };
    let twin = product(&kernel_of(&fixture.program(TWINS, ""), "multiply"));
    assert_eq!(twin[n + 2], (0..k).map(|i| a[k + i] * b[i * n + 2]).sum::<f32>());
    for kernel in shaders(&fixture, include_str!("multiply.wgsl"), include_str!("multiply.comp")) {
        assert_eq!(product(&kernel), twin);
    }
}

#[test]
fn histograms_match_their_twin() {
    let fixture = Fixture::new();
    let values: Vec<u32> = numbers(3001).iter().map(|x| (x * x) as u32).collect();
    let bins = |kernel: &Owned, more: &[Arg<'_>]| {
        let buffers = [fixture.buffer(&values), fixture.buffer(&[0u32; 64])];
        fixture.run(kernel, &[&buffers.each_ref().map(Arg::Object), more].concat(), &[512], &[64]);
        fixture.read::<u32>(&buffers[1])
    };
    let twin = bins(&kernel_of(&fixture.program(TWINS, ""), "histogram"), &[Arg::value(&3001u32)]);
    assert_eq!(twin.iter().sum::<u32>(), 3001);
    for kernel in shaders(&fixture, include_str!("histogram.wgsl"), include_str!("histogram.comp"))
    {
        assert_eq!(bins(&kernel, &[]), twin);
    }
}

#[test]
fn bindings_and_the_group_size_are_the_kernels_interface() {
    let fixture = Fixture::new();
    let source =
        format!("{}@compute @workgroup_size(2, 3) fn idle() {{}}", include_str!("reduce.wgsl"));
    let program = fixture.program(source, "-xwgsl -cl-kernel-arg-info");
    let [main, idle] = ["main", "idle"].map(|name| kernel_of(&program, name));
    let (global, constant) = (CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_CONSTANT);
    let expected =
        [("values", "float*", global), ("sums", "float*", global), ("count", "uint*", constant)];
    for (index, (name, ty, space)) in (0..).zip(expected) {
        let ask = |what| query!(clGetKernelArgInfo(*idle, index, what));
        assert_eq!(
            [CL_KERNEL_ARG_NAME, CL_KERNEL_ARG_TYPE_NAME].map(|what| ask(what).text()),
            [name, ty]
        );
        assert_eq!(ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).get::<u32>(), space);
    }
    let size = query!(clGetKernelWorkGroupInfo(
        *idle,
        fixture.device(),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE
    ));
    assert_eq!(size.get::<[usize; 3]>(), [2, 3, 1]);

    let (buffer, short, none) =
        (fixture.buffer(&[0; 64]), fixture.buffer(&[0u16]), Arg::value(&0usize));
    fixture.run(&idle, &[none; 3], &[4, 3], &[]);
    fixture.run(&main, &[none, none, Arg::Object(&buffer)], &[64], &[]);
    for (global, local) in [(&[64][..], &[32][..]), (&[65], &[])] {
        assert_eq!(fixture.launch(&main, global, local).err(), Some(CL_INVALID_WORK_GROUP_SIZE));
    }
    for count in [none, Arg::Object(&short)] {
        set_arguments(&main, &[Arg::Object(&buffer), Arg::Object(&buffer), count]);
        assert_eq!(fixture.launch(&main, &[64], &[]).err(), Some(CL_INVALID_KERNEL_ARGS));
    }
}

#[test]
fn nothing_outside_an_array_is_read_or_written() {
    let source = "struct Data { length: u32, fixed: array<atomic<u32>, 2>, rest: array<vec2u> }
        @group(0) @binding(0) var<storage, read_write> data: Data;
        @group(0) @binding(1) var<storage, read_write> seen: array<u32>;
        var<workgroup> near: array<u32, 4>;
        const TABLE = array(vec2(1u), vec2(2u));
        fn bump(at: ptr<function, u32>) { *at += 100; }
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) id: u32) {
            let i = array(4, -1, 1 << 30, -2147483648)[id % 4] + i32(id / 4) * select(1, -1, id % 4 == 1);
            var own = array(1u, 2, 3);
            bump(&own[i]);
            near[i] = 5; data.rest[i] = vec2(6); data.rest[0][i] = 7; data.length = arrayLength(&data.rest);
            seen[id] = own[i] + near[i] + data.rest[i].y + TABLE[i].x + vec3(id)[i]
                + atomicAdd(&data.fixed[i], 8u) + own[0] + own[1] + own[2];
        }";
    let fixture = Fixture::new();
    let (whole, seen) = (fixture.buffer(&[9u32; 1024]), fixture.buffer(&[0u32; 64]));
    let start = fixture.device_info(CL_DEVICE_MEM_BASE_ADDR_ALIGN).get::<u32>() as usize / 8;
    // Room for four and a half elements.
    let region = cl_buffer_region { origin: start, size: 16 + 36 };
    let part = create!(clCreateSubBuffer(
        *whole,
        0,
        CL_BUFFER_CREATE_TYPE_REGION,
        (&raw const region).cast()
    ));
    let (part, kernel) =
        (Owned::memory(part.unwrap()), kernel_of(&fixture.program(source, "-x wgsl"), "main"));
    fixture.run(&kernel, &[&part, &seen].map(Arg::Object), &[64], &[]);
    let mut expected = [9u32; 1024];
    expected[start / 4] = 4;
    assert_eq!(fixture.read::<u32>(&whole), expected);
    assert_eq!(fixture.read::<u32>(&seen), [6; 64]);
}

#[test]
fn each_group_starts_with_zeroes() {
    let source = "struct Mixed { flag: bool, numbers: array<u32, 37> }
        @group(0) @binding(0) var<storage, read_write> seen: array<u32>;
        var<workgroup> mixed: Mixed;
        var<private> own: u32;
        @compute @workgroup_size(3, 2) fn main(@builtin(workgroup_id) group: vec3u) {
            let copy = workgroupUniformLoad(&mixed);
            for (var i = 0; i < 37; i++) { own += copy.numbers[i]; mixed.numbers[i] = 1; }
            mixed.flag = true;
            seen[group.x] = own + u32(copy.flag) + workgroupUniformLoad(&mixed.numbers[36]);
        }";
    let fixture = Fixture::new();
    let (kernel, seen) =
        (kernel_of(&fixture.program(source, "-x wgsl"), "main"), fixture.buffer(&[0u32; 50]));
    fixture.run(&kernel, &[Arg::Object(&seen)], &[150, 2], &[]);
    assert_eq!(fixture.read::<u32>(&seen), [1; 50]);
}

#[test]
fn structures_have_the_shaders_layout_and_keep_their_padding() {
    let source = "struct Item { a: f32, b: vec3f, c: f32, m: mat2x3f }
        @group(0) @binding(0) var<storage, read_write> items: array<Item>;
        fn changed(item: Item) -> Item { return Item(item.c, item.m[1], item.a, item.m * 2); }
        @compute @workgroup_size(1) fn main() { items[1] = changed(items[0]); }";
    let data: Vec<_> = (0..32).map(|i| if i < 16 { i as f32 } else { -1.0 }).collect();
    let expected = [7, -1, -1, -1, 12, 13, 14, 0, 16, 18, 20, -1, 24, 26, 28, -1].map(|n| n as f32);
    assert_eq!(run_once(&Fixture::new(), source, "-x wgsl", &data)[16..], expected);
}

#[test]
fn glsl_keeps_its_order_of_evaluation_and_its_layouts() {
    let fixture = Fixture::new();
    for (declarations, body, expected) in [
        ("", "if (o[0] == 1 && atomicAdd(o[1], 1) == 0) o[2] = 1;", [0, 0, 0]),
        ("", "int k = 0; o[k++] += 6; o[1] = k;", [6, 1, 0]),
        ("int a = 3; int b = a + 4;", "o[0] = b;", [7, 0, 0]),
        ("", "do { if (++o[0] < 9) continue; } while (false);", [1, 0, 0]),
        ("", "switch (o[0]) { case 2: break; default: o[1]++; case 1: o[2]++; }", [0, 1, 1]),
        (
            "",
            "switch (o[0]) { case 0: o[0]++; default: o[1]++; break; case 1: o[2]++; }",
            [1, 1, 0],
        ),
        (
            "",
            "uint u = o[0] + 12; o[0] = bitCount(u); o[1] = findMSB(u); o[2] = findLSB(u);",
            [2, 3, 2],
        ),
    ] {
        let glsl = format!(
            "layout(binding = 0) buffer O {{ int o[]; }}; {declarations} void main() {{ {body} }}"
        );
        assert_eq!(run_once(&fixture, &glsl, "-x glsl", &[0; 3]), expected, "{body}");
    }
    let glsl = "struct S { int a; }; layout(std140, binding = 0) buffer O { int x; S s; }; void main() { x = s.a; }";
    assert_eq!(run_once(&fixture, glsl, "-x glsl", &[0, 1, 2, 3, 4, 5, 6, 7])[0], 4);
}

#[test]
fn constants_are_set_at_build_time() {
    let fixture = Fixture::new();
    let wgsl = "override size = 2u; @id(5) override scale: f32; override twice = 2 * size;
        @group(0) @binding(0) var<storage, read_write> out: f32;
        var<workgroup> scratch: array<f32, twice>;
        @compute @workgroup_size(size) fn main() { scratch[1] = scale; out = scratch[1] * f32(twice); }";
    assert_eq!(run_once(&fixture, wgsl, "-x wgsl -D size=1u -Dscale=1.5 -I .", &[0f32]), [3.0]);
    let glsl = "layout(binding = 0) buffer Out { int x; }; void main() { x = F(N); }";
    assert_eq!(run_once(&fixture, glsl, "-x glsl -D N=4 -D 'F(n)=n * n'", &[0]), [16]);

    let glsl = "#version 450
        layout(local_size_x_id = 3) in;
        layout(constant_id = 4) const bool negate = false;
        layout(binding = 0) buffer Out { float x[]; };
        layout(push_constant) uniform Push { uint skip; float factor; };
        shared float ring[gl_WorkGroupSize.x * 2];
        void main() {
            uint id = gl_LocalInvocationID.x;
            ring[id] = ring[id + gl_WorkGroupSize.x] = x[id];
            barrier();
            x[id] = ring[id + skip] * (negate ? -factor : factor);
        }";
    let program = vulkan_program(&fixture, glsl, &[]);
    ok!(clSetProgramSpecializationConstant(*program, 3, 4, input(&[4u32])));
    ok!(clSetProgramSpecializationConstant(*program, 4, 1, input(&[1u8])));
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
    let (buffer, push) = (fixture.buffer(&[1f32, 2.0, 3.0, 4.0]), [3, 10f32.to_bits()]);
    fixture.run(
        &kernel_of(&program, "main"),
        &[Arg::Object(&buffer), Arg::value(&push)],
        &[4],
        &[],
    );
    assert_eq!(fixture.read::<f32>(&buffer), [-40.0, -10.0, -20.0, -30.0]);
}

#[test]
fn a_stored_shader_still_knows_the_lengths_of_buffers() {
    let source =
        "\u{feff}// caf\u{e9}\r\n@group(0) @binding(0) var<storage, read_write> x: array<u32>;\r
        @compute @workgroup_size(1) fn main() { x[0] = arrayLength(&x); }";
    let fixture = Fixture::new();
    let binary = binary_of(&fixture.program(source, "-x wgsl"));
    let (loaded, buffer) = (fixture.stored(&binary).unwrap(), fixture.buffer(&[0u32; 3]));
    // A new option has it compiled again, as a later release would.
    assert_eq!(build(&loaded, "-x wgsl -cl-denorms-are-zero"), CL_SUCCESS);
    fixture.run(&kernel_of(&loaded, "main"), &[Arg::Object(&buffer)], &[1], &[]);
    assert_eq!(fixture.read::<u32>(&buffer), [3, 0, 0]);
}
