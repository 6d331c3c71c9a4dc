//! `TREFOIL_CHECK`: each test plants faults, and reads the reports.

use std::fs;
use std::os::fd::AsRawFd;

use libc::{close, dup, dup2};
use trefoil_tests::*;

const ITEMS: usize = 256;
const GROUP: usize = 64;

fn checking(checks: &str, body: impl FnOnce(&Fixture)) {
    in_own_process_with(&[("TREFOIL_CHECK", checks)], || body(&Fixture::new()));
}

/// The checks that only the CPU has.
fn watching(checks: &str, body: impl FnOnce(&Fixture)) {
    in_own_process_with(&[("TREFOIL_CHECK", checks)], || {
        let fixture = Fixture::new();
        let is_cpu = fixture.device_info(CL_DEVICE_TYPE).get::<u64>() == CL_DEVICE_TYPE_CPU;
        if let Some(fixture) = fixture.only_if(is_cpu, "the CPU driver's promises") {
            body(&fixture);
        }
    });
}

/// Launches a kernel, and gives its status and what that wrote to standard error.
fn outcome(fixture: &Fixture, kernel: &Owned) -> (cl_int, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let saved = call!(dup(2));
    call!(dup2(file.as_raw_fd(), 2));
    let status = wait(&fixture.launch(kernel, &[ITEMS], &[GROUP]).unwrap());
    call!(dup2(saved, 2));
    call!(close(saved));
    (status, fs::read_to_string(file.path()).unwrap())
}

#[track_caller]
fn assert_reports((status, report): (cl_int, String), parts: &[&str]) {
    assert!(parts.iter().all(|part| report.contains(part)), "{parts:?} is not in:\n{report}");
    assert_eq!(
        status,
        if parts.is_empty() { CL_COMPLETE } else { CL_OUT_OF_RESOURCES },
        "{report}"
    );
}

/// `body` is the fourth line.
fn source(body: &str) -> String {
    format!(
        "constant int table[4] = {{1, 2, 3, 4}}; typedef struct {{ int v[6]; }} Six; \
        int set(int x, Six s) {{ x = s.v[0] = 1; return x + s.v[0]; }}
        kernel void test(global int *a, constant int *c, local int *l, int zero) {{
            int i = get_global_id(0), me = get_local_id(0); local int tile[64];
            {body}
        }}"
    )
}

fn run_on(fixture: &Fixture, body: &str, a: &Owned) -> (cl_int, String) {
    let (kernel, c) = (fixture.kernel(source(body), "-cl-std=CL3.0"), fixture.buffer(&[5; 8]));
    set_arguments(&kernel, &[Arg::Object(a), Arg::Object(&c), Arg::Local(256), Arg::value(&0)]);
    outcome(fixture, &kernel)
}

fn run(fixture: &Fixture, body: &str) -> (cl_int, String) {
    run_on(fixture, body, &fixture.buffer(&[1; ITEMS]))
}

#[test]
fn a_bad_write_is_left_out_and_its_report_says_all() {
    checking("bounds", |fixture| {
        let whole = fixture.buffer(&[0; 2 * ITEMS]);
        let region = cl_buffer_region { origin: 0, size: 4 * ITEMS };
        let kind = CL_BUFFER_CREATE_TYPE_REGION;
        let half = create!(clCreateSubBuffer(*whole, 0, kind, input(&[region])));
        let half = Owned::memory(half.unwrap());
        let expected = "trefoil: kernel 'test': out-of-bounds write to the argument 'a'
  <source>:4: a[i + 3] = 7;
    work-item (253, 0, 0) writes 4 bytes at offset 1024, and the size is 1024 bytes
  It is one of 3 such work-items in this launch.\n";
        let again = || run_on(fixture, "a[i + 3] = 7;", &half);
        assert_eq!(again(), (CL_OUT_OF_RESOURCES, expected.into()));
        let stored = (0..2 * ITEMS).map(|i| if (3..ITEMS).contains(&i) { 7 } else { 0 });
        assert_eq!(fixture.read::<i32>(&whole), Vec::from_iter(stored));
        (2..10).for_each(|_| assert_eq!(again(), (CL_OUT_OF_RESOURCES, String::new())));
        assert_reports(again(), &["10 launches have had this fault"]);
        assert_reports(run_on(fixture, "a[i] = 7;", &half), &[]);
    });
}

#[test]
fn every_kind_of_memory_and_access_has_bounds() {
    checking("bounds", |fixture| {
        for (body, fault, place) in [
            (
                "a[i] = a[i - 1];",
                "read of the argument 'a'",
                "(0, 0, 0) reads 4 bytes at offset -4",
            ),
            ("a[i] = c[i % 9];", "read of the argument 'c'", "offset 32, and the size is 32 bytes"),
            ("a[i] = table[i % 5];", "read of the constant variable 'table'", "offset 16"),
            (
                "l[me + 1] = i;",
                "write to the argument 'l'",
                "(63, 0, 0) writes 4 bytes at offset 256",
            ),
            ("*(tile + 64) = i;", "write to the local variable 'tile'", "offset 256"),
            ("tile[me * 2] = i;", "write to the local variable 'tile'", "(32, 0, 0)"),
            ("int p[3] = {}; p[i % 4] = i; a[i] = p[zero];", "private variable 'p'", "offset 12"),
            ("int p[3] = {}; a[i] = *(p + 3);", "read of the private variable 'p'", "offset 12"),
            ("vstore4((int4)1, 0, a + i);", "write to the argument 'a'", "16 bytes at offset 1012"),
            (
                "a[i] = vload_half(2 * i + 2, (global half *)a);",
                "read of",
                "2 bytes at offset 1024",
            ),
            ("atomic_inc(a + i + 1);", "write to", "(255, 0, 0) atomically updates 4 bytes"),
            ("sincos(1.0f, (global float *)a + i + 1);", "write to", "offset 1024"),
            ("((global Six *)a)[i] = (Six){i};", "write to", "(42, 0, 0) writes 24 bytes"),
            (
                "event_t e = async_work_group_copy(l, a + 200, 64, 0); wait_group_events(1, &e);",
                "read of the argument 'a'",
                "offset 1024",
            ),
            ("for (global int *p = a; p <= a + i + 1; p++) *p = 0;", "write to", "(255, 0, 0)"),
            ("(i & 1 ? tile : l)[me + 1] = 0;", "write to the local variable 'tile'", "(63, 0, 0)"),
            (
                "global int *p[2] = {a, a + 1}; p[i & 1][i] = 0;",
                "write to the argument 'a'",
                "1024",
            ),
            ("(i == 9 ? (global int *)0 : a)[i] = 0;", "write to a null pointer", "(9, 0, 0)"),
            ("a[(long)i << 50] = 0;", "write to the argument 'a'", "at or beyond offset"),
        ] {
            let line = format!("<source>:4: {body}");
            assert_reports(run(fixture, body), &["out-of-bounds", fault, &line, place]);
        }
    });
}

#[test]
fn an_index_must_stay_in_its_array_and_an_address_be_aligned() {
    checking("bounds", |fixture| {
        for (body, fault, place) in [
            (
                "struct { int v[2], after[2]; } s = {}; a[i] = s.v[i % 3];",
                "out-of-bounds read of an array in the private variable 's'",
                "(2, 0, 0) reads 4 bytes at offset 8",
            ),
            (
                "((global Six *)a)[1].v[i % 6 - (i == 7) * 2] = 0;",
                "out-of-bounds write to an array in the argument 'a'",
                "(7, 0, 0) writes 4 bytes at offset 20",
            ),
            (
                "local Six t[9][9]; t[0][me / 7].v[0] = 1;",
                "out-of-bounds write to an array in the local variable 't'",
                "(63, 0, 0) writes 4 bytes at offset 216",
            ),
            (
                "l[me] = *(global int *)((global char *)a + 2 + zero);",
                "misaligned read of the argument 'a'",
                "at offset 2, and its type needs a multiple of 4",
            ),
            (
                "if (me < 2) *(local int4 *)(l + 5 * me) = 1;",
                "misaligned write to the argument 'l'",
                "(1, 0, 0) writes 16 bytes at offset 20",
            ),
            (
                "if (i == 3) *(global Six *)((global short *)a + i) = (Six){i};",
                "misaligned write to the argument 'a'",
                "writes 24 bytes at offset 6",
            ),
        ] {
            assert_reports(run(fixture, body), &[fault, body, place]);
        }
    });
}

#[test]
fn each_program_scope_variable_has_bounds() {
    checking("bounds", |fixture| {
        let source = "global int first[256], second[256];
            kernel void test() { int i = get_global_id(0); first[i + 1] = second[i - 1]; }";
        let parts = [
            "write to the global variable 'first'",
            "(255, 0, 0) writes 4 bytes at offset 1024",
            "read of the global variable 'second'",
            "(0, 0, 0) reads 4 bytes at offset -4",
        ];
        assert_reports(outcome(fixture, &fixture.kernel(source, "-cl-std=CL3.0")), &parts);
    });
}

#[test]
fn a_line_keeps_its_text_after_a_line_directive() {
    checking("bounds", |fixture| {
        let body = "\n#line 40 \"/nowhere/joined.cl\"\n\na[i + 1] = 0;";
        assert_reports(run(fixture, body), &["/nowhere/joined.cl:41: a[i + 1] = 0;"]);
    });
}

#[test]
fn a_kernel_for_a_debugger_is_checked_too() {
    checking("bounds", |fixture| {
        let source = "kernel void test(global int *a) { a[get_global_id(0) + 1] = 2; }";
        let (kernel, a) =
            (fixture.kernel(source, "-g -cl-opt-disable"), fixture.buffer(&[0; ITEMS]));
        set_arguments(&kernel, &[Arg::Object(&a)]);
        assert_reports(outcome(fixture, &kernel), &["<source>:1: kernel void test"]);
    });
}

#[test]
fn a_bad_read_gives_zero_in_its_own_lane_only() {
    checking("bounds", |fixture| {
        let a = fixture.buffer(&[1; ITEMS]);
        assert_reports(run_on(fixture, "a[i] = c[i % 11];", &a), &["one of 69 such"]);
        let expected = Vec::from_iter((0..ITEMS).map(|i| if i % 11 < 8 { 5 } else { 0 }));
        assert_eq!(fixture.read::<i32>(&a), expected);
    });
}

#[test]
fn a_read_only_buffer_is_not_written() {
    checking("bounds", |fixture| {
        let a = fixture.buffer_with(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &[1; ITEMS]);
        let fault = "write to the argument 'a', which is read-only";
        assert_reports(run_on(fixture, "a[i] += 1;", &a), &[fault]);
        assert_eq!(fixture.read::<i32>(&a), [1; ITEMS]);
    });
}

#[test]
fn a_write_only_buffer_is_not_read() {
    checking("bounds", |fixture| {
        let a = fixture.buffer_with(CL_MEM_WRITE_ONLY | CL_MEM_COPY_HOST_PTR, &[1; ITEMS]);
        assert_reports(run_on(fixture, "if (i < 64) ((global int4 *)a)[i].y = 1;", &a), &[]);
        assert_reports(run_on(fixture, "if (i < 64) ((global int4 *)a)[i].wzyx = 1;", &a), &[]);
        for body in ["a[i] += 2;", "atomic_inc(a + i);"] {
            let fault = "read of the argument 'a', which is write-only";
            assert_reports(run_on(fixture, body, &a), &[fault, body]);
            assert_eq!(fixture.read::<i32>(&a), [2; ITEMS]);
        }
    });
}

#[test]
fn on_the_host_s_memory_either_the_offset_or_the_address_is_aligned() {
    watching("bounds", |fixture| {
        let mut memory = vec![0i32; 4 * ITEMS];
        let start = memory.as_ptr().align_offset(16) + 1;
        let (size, host) = (8 * ITEMS, output(&mut memory[start..]));
        let a = create!(clCreateBuffer(*fixture.context, CL_MEM_USE_HOST_PTR, size, host));
        let a = Owned::memory(a.unwrap());
        for (skew, parts) in [(0, &[][..]), (3, &[]), (1, &["misaligned read"])] {
            let body = format!("l[me] = ((global int4 *)(a + {skew}))[me].x;");
            assert_reports(run_on(fixture, &body, &a), parts);
        }
    });
}

/// An optimiser merges the stores of components, and makes a subscript of the pointer's index.
#[test]
fn optimised_spir_v_gets_no_report() {
    checking("all", |fixture| {
        let source = "kernel void test(global int4 *a) {
            int i = get_global_id(0), me = get_local_id(0); local int t[32][2];
            (&t[0][0])[me] = i; barrier(CLK_LOCAL_MEM_FENCE);
            int x = t[me & 31][me >> 5]; a[i].x = x; a[i].y = 7;
        }";
        let program = fixture.module(&Producer::Translator.compile(source, &["-O2"])).unwrap();
        assert_eq!(build(&program, ""), CL_SUCCESS);
        let kernel = kernel_of(&program, "test");
        let a = fixture.buffer_with(CL_MEM_WRITE_ONLY | CL_MEM_COPY_HOST_PTR, &[0; 4 * ITEMS]);
        set_arguments(&kernel, &[Arg::Object(&a)]);
        assert_reports(outcome(fixture, &kernel), &[]);
    });
}

#[test]
fn svm_has_bounds_also_behind_a_pointer_in_memory() {
    checking("bounds", |fixture| {
        let values = fixture.svm_with(&[0; 100]);
        let source = "kernel void test(global int *a, global ulong *link) {
            int i = get_global_id(0);
            if (i < 92) ((global int *)*link)[i + 9] = a[i - 10];
        }";
        let kernel = fixture.kernel(source, "");
        ok!(clSetKernelArgSVMPointer(*kernel, 0, values.wrapping_byte_add(36)));
        ok!(clSetKernelArgSVMPointer(*kernel, 1, fixture.svm_with(&[values.addr()])));
        ok!(clSetKernelExecInfo(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, input(&[values])));
        let parts =
            ["(0, 0, 0) reads 4 bytes at offset -4", "(91, 0, 0) writes 4 bytes at offset 400"];
        assert_reports(outcome(fixture, &kernel), &parts);
    });
}

#[test]
fn a_shader_s_bad_index_is_reported() {
    checking("bounds", |fixture| {
        let wgsl = "@group(0) @binding(0) var<storage, read_write> a: array<u32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
                a[id.x + 1] = 7;
            }";
        let glsl = "#version 450\nlayout(local_size_x = 64) in; layout(binding = 0) buffer B { uint a[]; };
            void main() { a[gl_GlobalInvocationID.x + 1] = 7; }";
        for (source, options) in [(wgsl, "-x wgsl"), (glsl, "-x glsl")] {
            let kernel = kernel_of(&fixture.program(source, options), "main");
            for (items, parts) in
                [(ITEMS, &["<source>:3: ", "(255, 0, 0) writes 4 bytes"][..]), (ITEMS + 1, &[])]
            {
                let a = fixture.buffer(&vec![0; items]);
                set_arguments(&kernel, &[Arg::Object(&a)]);
                assert_reports(outcome(fixture, &kernel), parts);
            }
        }
    });
}

/// Both processes share the cache, too.
#[test]
fn a_binary_is_checked_as_the_process_that_loads_it_asks() {
    let source = "kernel void test(global int *a) { a[get_global_id(0)] = 2; }";
    let status = |fixture: &Fixture, program: &Owned| {
        let (kernel, a) = (
            kernel_of(program, "test"),
            fixture.buffer_with(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &[1; ITEMS]),
        );
        set_arguments(&kernel, &[Arg::Object(&a)]);
        outcome(fixture, &kernel).0
    };
    let exchange = |path: &str, expected| {
        let fixture = Fixture::new();
        let stored = fixture.stored(&fs::read(path).unwrap()).unwrap();
        assert_eq!(build(&stored, ""), CL_SUCCESS);
        let built = fixture.program(source, "");
        assert_eq!([&stored, &built].map(|program| status(&fixture, program)), [expected; 2]);
        fs::write(path, binary_of(&built)).unwrap();
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    fs::write(path, binary_of(&Fixture::new().program(source, ""))).unwrap();
    let checked = || exchange(&std::env::var("BINARY").unwrap(), CL_OUT_OF_RESOURCES);
    if in_own_process_with(&[("TREFOIL_CHECK", "bounds"), ("BINARY", path)], checked).is_some() {
        exchange(path, CL_COMPLETE);
    }
}

#[test]
fn right_kernels_get_no_report() {
    checking("all", |fixture| {
        for body in [
            "tile[me] = i; barrier(CLK_LOCAL_MEM_FENCE); a[i] = tile[63 - me];",
            "a[i] = i; barrier(CLK_GLOBAL_MEM_FENCE); l[me] = a[i ^ 1];",
            "global int *before = a - 100; before[i + 100] = c[7];",
            "atomic_add(a, i);",
            "a[0] = 1;",
            "if (!me) tile[5] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[i] = tile[5 + zero];",
            "l[me] = atomic_cmpxchg(a, 7, 8); l[me] += a[0];",
            "if (!me) l[0] = 0; barrier(CLK_LOCAL_MEM_FENCE); atomic_inc(l); barrier(CLK_LOCAL_MEM_FENCE); a[i] = l[0];",
            "for (int old; old = *(volatile global int *)a, atomic_cmpxchg(a, old, old + 1) != old;);",
            "((global char *)a)[i] = i;",
            "event_t e = async_work_group_copy(l, a, 64, 0); wait_group_events(1, &e); tile[me] = l[63 - me];",
            "l[me] = 1; for (int s = 32; s; s /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (me < s) l[me] += l[me + s]; }",
            "if (get_group_id(0) == 1) barrier(CLK_LOCAL_MEM_FENCE);",
            "int x; if (i & 1) x = 1; a[i] = i & 1 ? x : 0;",
            "int x; Six s; a[i] = set(x, s);",
            "int x; if (!me) x = a[i]; l[me] = work_group_broadcast(x, 0);",
            "local int *both[2] = {l, tile}; both[zero][me] = 1; a[i] = l[me];",
            "int *both[2] = {l, tile}; both[zero][me] = 1; a[i] = l[me];",
            "((local int *)((size_t)tile + zero))[me] = 1; a[i] = tile[me];",
            "int4 v; v.x = i; v.zw = 1; a[i] = v.x;",
            "float whole; fract(1.5f * i, &whole); a[i] = whole;",
            "Six s, t; s.v[i % 6] = 1; t = s; a[i] = t.v[i % 6];",
            "int p[4], q[4]; (i & 1 ? p : q)[zero] = 1; a[i] = i & 1 ? p[0] : q[0];",
            "int4 v; v.xy = i; v = v * 2 + max(v, 1).x; a[i] = v.y;",
            "float4 v; v.xyz = i; if (i < 64) ((global float4 *)a)[i] = (float4)(sqrt(v).xyz, 0);",
            "int3 v; v.x = v.y = v.z = i; if (i < 64) ((global int3 *)a)[i] = v;",
            "int4 v; v.xyz = i; if (me < 16) ((local int4 *)l)[me] = v;",
            "int4 v, t; v.x = 1; if (i & 1) v.y = 1; t = v + 1; if (i & 1) a[i] = t.y;",
            "float4 v, w; v.xy = i; a[i] = fract(v, &w).x + w.y;",
            "int4 v; v.xy = i; v = (int4)(v.y, v.x, v.w, v.z); a[i] = v.x + v.y;",
            "if (me < 4) vstore3(1, 0, l + 4 * me); barrier(CLK_LOCAL_MEM_FENCE);
            event_t e = async_work_group_copy((global int3 *)(a + i - me), (local int3 *)l, 4, 0); wait_group_events(1, &e);",
            "char p[3] = {}, q[67]; int4 *v = (int4 *)(q + (-(size_t)q & 15)); v[i & 1] = i; a[i] = v[i & 1].x + p[zero];",
            "Six s = {}; int *end = &s.v[6]; a[i] = end[-1 - i % 6];",
            "local int t[8][8]; (&t[0][0])[me] = 1;",
            "((global struct { int n, rest[1]; } *)a)->rest[i % 9 + zero] = 1;",
            "l[me] = vload4(0, a + 1).x + ((global struct __attribute__((packed)) { char c; int n; } *)a)->n;",
            "int p[4] = {}; char *odd[2] = {(char *)p + 1}; a[i] = *(int *)(odd[zero] + 3);",
            "event_t e = 0; for (int k = 0; k < 4; k++) e = async_work_group_copy(l + k, a, 1, e); wait_group_events(1, &e);",
            "event_t e[3]; for (int k = 0; k < 2; k++) e[k] = async_work_group_copy(l + k, a, 1, 0); e[2] = e[0]; wait_group_events(3, e);",
            "l[me] = i; barrier(CLK_LOCAL_MEM_FENCE); event_t e = async_work_group_copy(a + i - me, l, 64, 0); wait_group_events(1, &e); l[me] = a[i];",
            "int p[40] = {}; a[i] = p[i % 40];",
            "int p[4]; for (int *e = p; e < p + 4; e++) *e = i; a[i] = p[i % 4];",
        ] {
            assert_reports(run(fixture, body), &[]);
        }
    });
}

#[test]
fn races_are_reported_with_both_lines() {
    watching("races", |fixture| {
        let both = ["<source>:4: tile[me] = i;", "<source>:5: a[i] = tile[63 - me];"];
        let parts = ["data race in the local variable 'tile'", both[0], both[1], "no barrier"];
        assert_reports(run(fixture, "tile[me] = i;\na[i] = tile[63 - me];"), &parts);
        for (body, part) in [
            ("a[0] += 1;", "race in the argument 'a'"),
            ("tile[5] = i;", "race in the local variable 'tile'"),
            ("l[me / 2] = i;", "race in the argument 'l'"),
            ("a[me] = i;", "in another group"),
            ("Six s = {{i}}; if (!me) *(global Six *)a = s;", "writes 24 bytes"),
            ("Six s = {{i}}; if (i < 4) *(global Six *)a = s;", "one of 3 such"),
            ("int v = a[zero]; if (i == 0) a[0] = v + 1;", "reads"),
            ("a[i] = i; barrier(CLK_LOCAL_MEM_FENCE); l[me] = a[i ^ 1];", "no barrier"),
            ("if (me == 0) l[0] = 0; atomic_inc(l);", "atomically"),
            ("if (i == 0) a[0] = 0; else atomic_cmpxchg(a, 0, 1);", "'a'"),
            ("atomic_inc(a); if (i == 255) l[0] = a[0];", "reads"),
            (
                "if (i == 0) a[0] = 0; barrier(CLK_GLOBAL_MEM_FENCE); atomic_inc(a);",
                "in another group",
            ),
            (
                "l[me] = 0; event_t e = async_work_group_copy(l, a, 64, 0); wait_group_events(1, &e);",
                "the copy of work-item",
            ),
            (
                "tile[me] = i; event_t e = async_work_group_copy(a + i - me, tile, 64, 0); wait_group_events(1, &e);",
                "race in the local variable 'tile'",
            ),
            ("l[me] = 0; barrier(CLK_LOCAL_MEM_FENCE); l[me] = l[63 - me] + 1;", "no barrier"),
        ] {
            assert_reports(run(fixture, body), &["data race", part]);
        }
    });
}

#[test]
fn a_shader_s_race_is_reported() {
    watching("races", |fixture| {
        let wgsl = "@group(0) @binding(0) var<storage, read_write> a: array<u32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
                a[id.x / 2] = id.x;
            }";
        let kernel = kernel_of(&fixture.program(wgsl, "-x wgsl"), "main");
        let a = fixture.buffer(&[0; ITEMS]);
        set_arguments(&kernel, &[Arg::Object(&a)]);
        assert_reports(
            outcome(fixture, &kernel),
            &["data race", "<source>:3: a[id.x / 2] = id.x;"],
        );
    });
}

#[test]
fn barriers_that_not_all_reach_are_reported() {
    watching("barriers", |fixture| {
        for (body, part) in [
            (
                "if (me < 10) barrier(CLK_LOCAL_MEM_FENCE);",
                "10 of the 64 work-items of group (0, 0, 0)",
            ),
            (
                "if (i >= 250) return; barrier(CLK_LOCAL_MEM_FENCE);",
                "58 of the 64 work-items of group (3, 0, 0)",
            ),
            ("for (int k = 0; k <= me / 63; k++) barrier(CLK_LOCAL_MEM_FENCE);", "1 of the 64"),
            (
                "if (me & 1) barrier(CLK_LOCAL_MEM_FENCE); else barrier(CLK_LOCAL_MEM_FENCE);",
                "32 of the 64",
            ),
        ] {
            assert_reports(run(fixture, body), &["divergent barrier", body, part]);
        }
        for body in [
            "if (me) async_work_group_copy(l, a, 64, 0);",
            "async_work_group_strided_copy(l, a, 8, me == 5 ? 1 : 2, 0);",
        ] {
            let parts = ["divergent asynchronous copy", body, "of the 64 work-items"];
            assert_reports(run(fixture, body), &parts);
        }
    });
}

#[test]
fn each_copy_needs_a_wait_of_the_whole_group_for_its_event() {
    watching("barriers", |fixture| {
        let copies = "event_t e[3] = {}; e[1] = async_work_group_copy(l, a, 1, 0);
            e[2] = async_work_group_copy(tile, a, 1, 0);\n";
        for (waits, parts) in [
            ("wait_group_events(2, e + 1);", &[][..]),
            ("wait_group_events(3, e);", &["wait for an invalid event", "<source>:6: wait_"]),
            ("wait_group_events(1, e + 1);", &["copy without a wait", "<source>:5: e[2]"]),
            ("wait_group_events(1, e + 2);", &["copy without a wait", "<source>:4: event_t"]),
            (
                "wait_group_events(1, e + 1 + me % 2); wait_group_events(2, e + 1);",
                &["divergent wait", "32 of the 64 work-items", "with the same events"],
            ),
        ] {
            assert_reports(run(fixture, &format!("{copies}{waits}")), parts);
        }
    });
}

#[test]
fn reads_of_what_nothing_wrote_are_reported() {
    watching("uninitialized", |fixture| {
        let body = "if (i != 70) tile[me] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[i] = tile[me];";
        let parts = ["uninitialized read of the local variable 'tile'", "(70, 0, 0) reads"];
        assert_reports(run(fixture, body), &parts);

        let a = create!(clCreateBuffer(*fixture.context, 0, 4 * ITEMS, std::ptr::null_mut()));
        let (a, queue) = (Owned::memory(a.unwrap()), *fixture.queue);
        enqueue!(clEnqueueWriteBuffer(queue, *a, CL_TRUE, 0, 400, input(&[0; 100]))).unwrap();
        assert_reports(run_on(fixture, "if (i > 100 && i < 200) a[i] = 1;", &a), &[]);
        enqueue!(clEnqueueFillBuffer(queue, *a, input(&[0]), 4, 800, 224)).unwrap();
        let parts =
            ["uninitialized read of the argument 'a'", "(100, 0, 0) reads 4 bytes at offset 400"];
        assert_reports(run_on(fixture, "a[i] += 1;", &a), &parts);
        assert_reports(run_on(fixture, "a[i] += 2;", &a), &[]);
    });
}

#[test]
fn each_component_that_is_used_must_have_been_written() {
    watching("uninitialized", |fixture| {
        let body = "if (me != 6) tile[me] = 1; barrier(CLK_LOCAL_MEM_FENCE); int4 v = ((local int4 *)tile)[1];";
        assert_reports(run(fixture, &format!("{body} a[i] = v.y;")), &[]);
        assert_reports(run(fixture, &format!("{body} a[i] = v.z;")), &["local variable 'tile'"]);

        let a = create!(clCreateBuffer(*fixture.context, 0, 16 * ITEMS, std::ptr::null_mut()));
        let a = Owned::memory(a.unwrap());
        let with_a =
            |body| run_on(fixture, &format!("global int4 *v = (global int4 *)a; {body}"), &a);
        assert_reports(with_a("v[i].xz = 1; l[me] = v[i].z;"), &[]);
        assert_reports(with_a("l[me] = v[i].w;"), &["uninitialized read of the argument 'a'"]);
    });
}

#[test]
fn reads_of_private_memory_that_nothing_wrote_are_reported() {
    watching("uninitialized", |fixture| {
        for (body, name, part) in [
            ("int x; if (i != 70) x = 1; a[i] = x;", "x", "(70, 0, 0) reads 4 bytes at offset 0"),
            (
                "float sum; for (int k = 0; k < i; k++) sum += k; a[i] = i ? sum : 0;",
                "sum",
                "255 such",
            ),
            (
                "int p[8]; for (int k = zero; k < 7; k++) p[k] = k; a[i] = p[i % 8];",
                "p",
                "(7, 0, 0) reads 4 bytes at offset 28",
            ),
            ("int x; if (i != 70) x = 1; a[i] = abs(x);", "x", "(70, 0, 0) reads"),
            ("int4 v; v.x = i; v.zw = 1; a[i] = (v + 1).y;", "v", "256 such"),
            ("float4 v; v.xyz = i; a[i] = dot(v, v);", "v", "reads 16 bytes"),
            (
                "float4 v; v.xzw = i; if (!i) vstore4(sqrt(v), 0, (global float *)a);",
                "v",
                "(0, 0, 0)",
            ),
            ("Six s; s.v[0] = 1; a[i] = s.v[1];", "s", "4 bytes at offset 4"),
            ("Six s; if (i == 3) *(global Six *)a = s;", "s", "(3, 0, 0) reads 24 bytes"),
            ("for (int k = 0; k < 2; k++) { int x; if (!k) x = 1; a[i] = x; }", "x", "256 such"),
            ("int p[4]; p[0] = i; a[i] = vload2(1, p).x;", "p", "at offset 8"),
        ] {
            let fault = format!("uninitialized read of the private variable '{name}'");
            assert_reports(run(fixture, body), &[&fault, body, part]);
        }
    });
}

/// Launches a GLSL shader whose third line is `body`.
fn run_glsl(fixture: &Fixture, body: &str, a: &Owned) -> (cl_int, String) {
    let source = format!(
        "#version 450\nlayout(local_size_x = 64) in; layout(binding = 0) buffer B {{ uint a[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x, me = gl_LocalInvocationID.x; {body} }}"
    );
    let kernel = kernel_of(&fixture.program(&source, "-x glsl"), "main");
    set_arguments(&kernel, &[Arg::Object(a)]);
    outcome(fixture, &kernel)
}

#[test]
fn a_shader_s_divergent_barrier_is_reported() {
    watching("barriers", |fixture| {
        let (a, body) = (fixture.buffer(&[0; ITEMS]), "if (me < 10) barrier(); a[i] = 1;");
        let parts = ["divergent barrier", "<source>:3: ", body, "10 of the 64 work-items"];
        assert_reports(run_glsl(fixture, body, &a), &parts);
        assert_reports(run_glsl(fixture, "if (i < 64) barrier(); a[i] = 1;", &a), &[]);
    });
}

#[test]
fn a_shader_s_read_of_what_nothing_wrote_is_reported() {
    watching("uninitialized", |fixture| {
        let a = create!(clCreateBuffer(*fixture.context, 0, 4 * ITEMS, std::ptr::null_mut()));
        let a = Owned::memory(a.unwrap());
        assert_reports(run_glsl(fixture, "if (i != 9) a[i] = 1;", &a), &[]);
        let parts = ["uninitialized read of the argument", "<source>:3: ", "(9, 0, 0) reads"];
        assert_reports(run_glsl(fixture, "a[i] += 1;", &a), &parts);
    });
}
