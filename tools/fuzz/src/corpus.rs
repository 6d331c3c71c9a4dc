//! Small programs that use much of the language between them, and what a build of one may say.

use trefoil_tests::*;

pub const OPTIONS: &str = "-cl-std=CL2.0";

const BODIES: [&str; 14] = [
    "for (int n = 0; n < (x & 7); n++) switch (x % 3) { case 0: x += table[n & 3]; break; default: x ^= 5; }",
    "x = mul_hi(x, 9) + upsample((char)x, (uchar)3) + clz(x) + x / 7 + (x > 2 ? x << 3 : -x);",
    "float w, f = fract(x * 0.3f, &w); x = convert_int_rtp(f / w) + isnan(f) + convert_char_sat((double)f);",
    "int4 v = (int4)(x, 1, 2, 3).wzyx; v[x & 3] = 9; vstore4(v, 0, out); x = vload2(1, out).y + any(v > 3);",
    "x = dot(vload_half4(i, (global half *)out), (float4)2); vstore_half_rtz((float)x, 1, (global half *)out);",
    "Mixed b = m; b.s[i % 3]++; x = b.c + b.v.z + first(b) + first(((global Mixed *)out)[x]);",
    "local int l[16]; l[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x = l[x & 15] + get_work_dim();",
    "x = atomic_cmpxchg(out, 1, atomic_max(out, x)) + atomic_load((global atomic_int *)out);",
    "x = work_group_scan_inclusive_add(x) + sub_group_broadcast(x, 3) + get_sub_group_local_id();",
    "local int l[16]; event_t e = async_work_group_copy(l, out, 16, 0); wait_group_events(1, &e); x += l[3];",
    "const sampler_t s = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST; x = read_imagei(image, s, (int2)x).y + get_image_height(image);",
    "printf(\"%d %s %v2hlf\\n\", x, \"text\", (float2)x);",
    "int *anywhere = x ? (int *)out : &x; x = to_global(anywhere) ? (size_t)anywhere : *anywhere + total++;",
    "read_pipe(packets, &x); x += get_pipe_num_packets(packets);",
];

pub fn sources() -> impl Iterator<Item = String> {
    BODIES.iter().map(|body| {
        let only_with = |word, text| if body.contains(word) { text } else { "" };
        format!(
            "typedef struct {{ char c; int4 v; short s[3]; }} Mixed;
            {}{}{}
            kernel void test(global int *out{}{}{}) {{
                size_t i = get_global_id(0); int x = out[i]; {body} out[i] = x;
            }}",
            only_with("table", "constant int table[4] = {3, 1, 4, 1};"),
            only_with("total", "global int total = 2;"),
            only_with("Mixed", "int first(Mixed m) { return m.s[0]; }"),
            only_with("Mixed", ", Mixed m"),
            only_with("image", ", read_only image2d_t image"),
            only_with("packets", ", read_only pipe int packets"),
        )
    })
}

pub fn compile(program: &Owned, options: &[u8]) -> cl_int {
    let options = CString::new(options).expect("a C string has no NUL");
    let options = options.as_ptr();
    call!(clCompileProgram(**program, 0, null(), options, 0, null(), null_mut(), None, null_mut()))
}

/// Whether a build that gave `code` has succeeded. If not, its log must blame the input.
pub fn succeeded(fixture: &Fixture, program: &Owned, code: cl_int) -> bool {
    let log = fixture.build_log(program);
    let faults = ["error: the compiler ", "internal error", "a fault in Trefoil"];
    assert!(!faults.iter().any(|fault| log.contains(fault)), "{log}");
    assert!(code == CL_SUCCESS || !log.is_empty(), "{code} comes without a log");
    code == CL_SUCCESS
}
