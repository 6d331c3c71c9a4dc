//! A program's names may be those of built-in functions, or mean something to the compiler.

use trefoil_tests::*;

fn results(source: &str) -> Vec<f32> {
    let fixture = Fixture::new();
    let out = fixture.buffer(&[1.5f32, 2., 3., 4.]);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&out)], &[1], &[]);
    fixture.read(&out).into_iter().map(|value: f32| (value * 1024.).round() / 1024.).collect()
}

#[test]
fn a_programs_function_joins_the_built_in_ones_of_its_name() {
    for prefix in ["OVERLOAD", "static OVERLOAD", "inline OVERLOAD", "", "static"] {
        let source = format!(
            "#define OVERLOAD __attribute__((overloadable))
            {prefix} int pow(int a, int b) {{ return pow((float)a, (float)b) + 100.5f; }}
            kernel void test(global float *o) {{
                o[0] = pow(o[0], 2.0f);
                o[1] = pow(2, 3);
                o[2] = pow((float2)o[2], (float2)2).y;
                {{ float pow = 7; o[3] = pow; }}
            }}"
        );
        assert_eq!(results(&source), [2.25, 108., 9., 7.], "{prefix}");
    }
}

#[test]
fn overloads_may_be_added_and_replaced_between_their_uses() {
    let source = "#define OVERLOAD __attribute__((overloadable))
        typedef struct { float re, im; } complex;
        OVERLOAD complex exp(complex z);
        float first(float x) { return exp(x - x); }
        OVERLOAD complex exp(complex z) { return (complex){exp(z.re), z.im}; }
        static OVERLOAD float2 exp(float2 x) { return 42; }
        kernel void test(global float *o) {
            o[0] = first(o[0]);
            o[1] = exp((complex){0, 5}).re + exp((complex){0, 5}).im;
            o[2] = exp((float2)o[2]).x;
            o[3] = exp((float4)0).w;
        }";
    assert_eq!(results(source), [1., 6., 42., 1.]);
}

#[test]
fn a_kernel_may_call_the_built_in_function_that_it_is_named_after() {
    let source = "kernel void sqrt(global float *o) { o[3] = sqrt(o[3]); }
        static float max(float a, float b) { return a + b; }
        kernel void test(global float *o) { sqrt(o); o[0] = max(o[0], 1); }";
    assert_eq!(results(source), [2.5, 2., 3., 2.]);
}

const NAMES: [&str; 16] = [
    "dynamic_local",
    "__kernel_0",
    "__kernel_0_param_0",
    "item",
    "subroutine",
    "memcpy",
    "memset",
    "memmove",
    "fmaf",
    "floorf",
    "sqrtf",
    "WARP_SZ",
    "func_retval0",
    "__local_depot0",
    "_",
    "__printf_reserve",
];

#[test]
fn variables_and_functions_may_have_any_name() {
    let forms = [
        ("constant int NAME[4] = {1, 2, 3, 4};", "NAME[id & 3]"),
        ("int NAME(int id) { return id % 4 + 1; }", "NAME(id)"),
    ];
    let fixture = Fixture::new();
    for (definition, usage) in forms {
        let each = |text: &str| NAMES.map(|name| text.replace("NAME", name));
        let source = format!(
            "{} kernel void test(global int *out, local int *tile, int is_there) {{
                int id = get_global_id(0);
                local int *p = is_there ? tile : 0;
                if (p) p[id] = floor(fma(id, 0.25f, 0.f)) + {};
                barrier(CLK_LOCAL_MEM_FENCE);
                out[id] = tile[id];
            }}",
            each(definition).concat(),
            each(usage).join(" + ")
        );
        let out = fixture.buffer(&[0i32; 8]);
        let arguments = [Arg::Object(&out), Arg::Local(32), Arg::value(&1i32)];
        fixture.run(&fixture.kernel(source, "-w"), &arguments, &[8], &[8]);
        assert_eq!(fixture.read::<i32>(&out), [16, 32, 48, 64, 17, 33, 49, 65], "{definition}");
    }
}
