//! Operators, statements and built-in functions. `I`, `U` and `F` make a number that no compiler knows.

use trefoil_tests::*;

use super::run_once;

const WGSL: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
    var<workgroup> counter: atomic<i32>;
    fn U(n: u32) -> u32 { return n + out[0]; }
    fn I(n: i32) -> i32 { return n + i32(out[0]); }
    fn F(x: f32) -> f32 { return x + f32(out[0]); }
    fn V(x: f32, y: f32, z: f32) -> vec3f { return vec3(F(x), y, z); }
    fn M() -> mat3x3f { return mat3x3f(V(2, 0, 1), V(1, 3, 0), V(0, 1, 4)); }
    fn choose(n: i32) -> i32 {
        var sum = 0;
        loop {
            var fresh: i32;
            fresh++;
            switch sum % 4 { case 0, 1: { sum += fresh; continue; } case 3: { break; } default: { sum += 4; } }
            if sum > 100 { return -sum; }
            continuing { sum += 1; break if sum > n; }
        }
        return sum;
    }
    @compute @workgroup_size(1) fn main() {";

const GLSL: &str = "#version 450
    #extension GL_GOOGLE_cpp_style_line_directive : enable
    precision highp float;
    layout(binding = 0) buffer Out { uint result[]; };
    shared int counter[2];
    layout(constant_id = 0) const int N = -3;
    float part; int exponent;
    int I(int n) { return n + int(result[0]); }
    float F(float x) { return x + float(result[0]); }
    mat3 M() { return mat3(F(2), 0, 1, 1, 3, 0, 0, 1, 4); }
    void twice(inout float x, out float old) { old = x; x *= 2.0; }
    float swapped() { float x = F(3), y; twice(x, y); return x - y; }
    float fall(int n) { float x = 0.0; switch (n) { case 0: x += 1.0; case 1: x += 2.0; break; default: x = 9.0; } return x; }
    void main() {";

/// The bits of each expression, which `assign` stores.
fn evaluate<T>(language: &str, cases: &[(&str, T)], assign: fn(usize, &str) -> String) -> Vec<u32> {
    let body: String = (1..).zip(cases).map(|(index, case)| assign(index, case.0) + "\n").collect();
    let source = [if language == "wgsl" { WGSL } else { GLSL }, &body, "}"].concat();
    let zeroes = vec![0; cases.len() + 1];
    run_once(&Fixture::new(), &source, &format!("-x {language}"), &zeroes).split_off(1)
}

fn check_floats(language: &str, cases: &[(&str, f32)], assign: fn(usize, &str) -> String) {
    for (&(expression, expected), bits) in cases.iter().zip(evaluate(language, cases, assign)) {
        let found = f32::from_bits(bits);
        assert!(
            (found - expected).abs() <= 2e-6 * expected.abs(),
            "{expression}: {found}, not {expected}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn integers_have_the_results_that_wgsl_defines() {
    let cases: &[(&str, i64)] = &[
        ("I(7) / I(0)", 7), ("I(7) % I(0)", 0), ("U(7) / U(0)", 7), ("U(7) % U(0)", 0),
        ("I(-2147483648) / I(-1)", -1 << 31), ("I(-2147483648) % I(-1)", 0), ("I(-7) % I(2)", -1),
        ("(vec2(I(9), 8) / vec2(I(0), -2)).y", -4), ("I(2147483647) + 1", -1 << 31),
        ("U(1) << U(33)", 2), ("I(-8) >> U(34)", -2), ("U(0x80000000) >> U(63)", 1),
        ("i32(F(3e9))", 2147483520), ("i32(F(-3e9))", -1 << 31), ("u32(F(-1))", 0),
        ("u32(F(5e9))", 4294967040), ("i32(F(-2.9))", -2), ("u32(bool(F(0.5)))", 1),
        ("u32(I(-1) < I(0)) + u32(U(0xffffffff) < U(0))", 1), ("~U(1) ^ 3", -3),
        ("u32(any(vec2(I(1), 0) == vec2(1)) && !all(vec2(I(1), 0) == vec2(1)))", 1),
        ("abs(I(-2147483648))", -1 << 31), ("abs(I(-3))", 3), ("sign(I(-9))", -1),
        ("clamp(I(-5), -2, 3)", -2), ("max(U(0xffffffff), 1u)", -1), ("dot(vec3(I(1), 2, 3), vec3(4))", 24),
        ("countLeadingZeros(U(0))", 32), ("countTrailingZeros(U(8))", 3), ("countOneBits(I(-1))", 32),
        ("reverseBits(vec2(U(1))).y", 1 << 31), ("firstLeadingBit(I(-1))", -1), ("firstLeadingBit(I(-9))", 3),
        ("firstLeadingBit(U(0xffffffff))", 31), ("firstTrailingBit(U(0))", -1), ("firstTrailingBit(U(12))", 2),
        ("extractBits(I(0xf0), U(4), U(4))", -1), ("extractBits(U(0xf0000000), U(28), U(9))", 15),
        ("extractBits(U(5), U(40), U(2))", 0), ("extractBits(vec2(U(5)), U(0), U(32)).y", 5),
        ("insertBits(U(0xffff), 0x12u, U(4), U(4))", 0xff2f), ("insertBits(U(1), 6u, U(3), U(0))", 1),
        ("pack4x8unorm(vec4(F(0), 0.5, 1, 2))", 0xffff8000), ("pack4x8snorm(vec4(F(-2), 0, 1, 0))", 0x7f0081),
        ("pack2x16unorm(vec2(F(1), 0))", 0xffff), ("pack2x16snorm(vec2(F(0), -1))", 0x80010000),
        ("pack2x16float(vec2(F(1), -2))", 0xc0003c00), ("pack4xI8(vec4(I(-1), 2, 3, 260))", 0x40302ff),
        ("pack4xI8Clamp(vec4(I(-200), 0, 0, 260))", 0x7f000080), ("pack4xU8Clamp(vec4(U(300), 1, 0, 0))", 0x1ff),
        ("unpack4xI8(U(0xfe0000)).z", -2), ("unpack4xU8(U(0xfe0000)).z", 254),
        ("dot4I8Packed(U(0xff02), U(0x0304))", 5), ("dot4U8Packed(U(0xff02), U(0x0304))", 773),
        ("frexp(vec3(F(12))).exp.z", 4), ("choose(I(9))", 10), ("choose(I(999))", -102),
        ("atomicSub(&counter, 5)", 0), ("atomicMax(&counter, 2)", -5), ("atomicMin(&counter, -1)", 2),
        ("atomicAnd(&counter, 6)", -1), ("atomicOr(&counter, 3)", 6), ("atomicXor(&counter, 1)", 7),
        ("atomicExchange(&counter, 9)", 6), ("u32(atomicCompareExchangeWeak(&counter, 8, 1).exchanged)", 0),
        ("atomicCompareExchangeWeak(&counter, 9, 4).old_value", 9), ("atomicLoad(&counter)", 4),
    ];
    let results = evaluate("wgsl", cases, |index, text| format!("out[{index}] = u32({text});"));
    for (&(expression, expected), found) in cases.iter().zip(results) {
        assert_eq!(found, expected as u32, "{expression}");
    }
}

#[test]
#[rustfmt::skip]
fn the_maths_of_wgsl_is_right() {
    let x = 0.6f32;
    let cases = [
        ("sin(F(0.6))", x.sin()), ("cos(vec3(F(0.6))).z", x.cos()), ("tan(F(0.6))", x.tan()),
        ("asin(F(0.6))", x.asin()), ("acos(F(0.6))", x.acos()), ("atan(F(0.6))", x.atan()),
        ("sinh(F(0.6))", x.sinh()), ("cosh(F(0.6))", x.cosh()), ("tanh(F(0.6))", x.tanh()),
        ("asinh(F(0.6))", x.asinh()), ("acosh(F(2))", 2f32.acosh()), ("atanh(F(0.6))", x.atanh()),
        ("atan2(F(0.6), -1)", x.atan2(-1.0)), ("exp(F(0.6))", x.exp()), ("exp2(F(0.6))", x.exp2()),
        ("log(F(0.6))", x.ln()), ("log2(F(0.6))", x.log2()), ("pow(vec2(F(0.6)), vec2(3)).y", x.powi(3)),
        ("sqrt(F(9))", 3.0), ("inverseSqrt(F(4))", 0.5), ("degrees(radians(F(30)))", 30.0),
        ("round(F(2.5))", 2.0), ("ceil(F(-1.5))", -1.0), ("floor(F(-1.5))", -2.0), ("trunc(F(-1.5))", -1.0),
        ("fract(F(-1.25))", 0.75), ("modf(F(-1.25)).fract", -0.25), ("modf(vec2(F(-1.25))).whole.y", -1.0),
        ("frexp(F(12)).fract", 0.75), ("ldexp(vec2(F(3)), vec2(I(-1))).x", 1.5), ("F(-7.5) % 2", -1.5),
        ("abs(F(-2)) * sign(F(-3))", -2.0), ("saturate(F(4))", 1.0), ("min(F(1), 2) + max(F(1), 2)", 3.0),
        ("fma(F(2), 3, 4)", 10.0), ("mix(V(1, 2, 3), vec3(5), 0.25).z", 3.5), ("step(F(1), 1)", 1.0),
        ("smoothstep(F(0), 4, 1)", 0.15625), ("length(V(2, 3, 6))", 7.0), ("distance(F(1), 4)", 3.0),
        ("normalize(V(0, 3, 4)).z", 0.8), ("cross(V(1, 2, 3), V(4, 5, 6)).y", 6.0),
        ("faceForward(V(1, 2, 3), V(1, 0, 0), V(1, 0, 0)).y", -2.0), ("reflect(V(1, -1, 0), V(0, 1, 0)).y", 1.0),
        ("refract(V(0.6, -0.8, 0), V(0, 1, 0), 0.5).y", -0.91f32.sqrt()), ("refract(V(0.6, -0.8, 0), V(0, 1, 0), 2).x", 0.0),
        ("determinant(M())", 25.0), ("(M() * V(1, 2, 3)).z", 13.0), ("(V(1, 2, 3) * M()).z", 14.0),
        ("(M() * transpose(M()) - M())[I(2)][1]", 3.0), ("(mat2x3f(V(1, 2, 3), V(4, 5, 6)) * mat2x2f(1, 2, 3, 4))[1].z", 33.0),
        ("quantizeToF16(F(1.0004))", 1.0), ("unpack2x16float(U(0xc0003c00)).y", -2.0), ("f32(U(0xffffffff))", 4294967296.0),
        ("unpack4x8snorm(U(0x8000)).y", -1.0), ("unpack4x8unorm(U(0x33)).x", 0.2),
        ("unpack2x16snorm(U(0x7fff)).x", 1.0), ("unpack2x16unorm(U(0x33330000)).y", 0.2),
    ];
    check_floats("wgsl", &cases, |index, text| format!("out[{index}] = bitcast<u32>({text});"));
}

#[test]
#[rustfmt::skip]
fn what_only_glsl_has_is_right() {
    let cases = [
        ("mod(F(-7.5), 2.0)", 0.5), ("inverse(M())[1][0]", -0.16), ("inverse(mat4(F(2)))[3][3]", 0.5),
        ("outerProduct(vec3(F(1), 2, 7), vec3(3, 4, 5))[2][1]", 10.0), ("(-M() / 2.0)[2][2]", -2.0),
        ("step(F(1), vec2(0, 2)).y", 1.0), ("clamp(vec2(F(5)), 0.0, 2.0).y", 2.0),
        ("isinf(1.0 / F(0)) && isnan(F(0) / F(0))", 1.0), ("swapped()", 3.0), ("fall(int(F(0)))", 3.0),
        ("I(2147483647) % 10", 7.0), ("(ivec2(I(123456789)) % 1000).y", 789.0), ("I(-7) % 3", 2.0), ("I(7) % -3", -2.0),
        ("I(-6) % 3", 0.0), ("I(7) % I(0)", 0.0), ("-uint(I(1)) >> 31", 1.0), ("bitCount(uvec2(I(7))).y", 3.0),
        ("modf(F(-2.25), part)", -0.25), ("part", -2.0), ("frexp(F(12), exponent)", 0.75), ("exponent", 4.0),
        ("N % 2 + (N >> 1) * 10", -19.0), ("-N & 6", 2.0), ("N < 0 && N != 2 ? 5 : N", 5.0), ("!(uint(N) > 9u)", 0.0),
        ("atomicExchange(counter[1], -4) * 0", 0.0), ("atomicMin(counter[1], 1)", -4.0),
        ("atomicCompSwap(counter[1], -4, 7)", -4.0), ("atomicXor(counter[1], 1)", 7.0), ("counter[1]", 6.0),
    ];
    check_floats("glsl", &cases, |index, text| format!("result[{index}] = floatBitsToUint(float({text}));"));
}

/// As from producers that know only unsigned integers, and from optimisers that turn comparisons round.
#[test]
#[rustfmt::skip]
fn in_spirv_the_opcode_decides_about_signs_and_nans() {
    let cases: &[(&str, i32)] = &[
        ("OpSDiv %uint %u %two", -3), ("OpSRem %uint %u %two", -1), ("OpSMod %uint %u %two", 1), ("OpSNegate %uint %u", 7),
        ("OpShiftRightArithmetic %uint %u %two", -2), ("OpShiftRightLogical %int %s %two", 0x3fff_fffe),
        ("OpBitFieldSExtract %uint %u %two %two", -2), ("OpBitFieldUExtract %int %s %two %two", 2),
        ("OpExtInst %uint %glsl SAbs %u", 7), ("OpExtInst %uint %glsl SMin %u %two", -7), ("OpExtInst %int %glsl UMax %s %two", -7),
        ("OpExtInst %uint %glsl FindSMsb %u", 2), ("OpExtInst %int %glsl FindUMsb %s", 31),
        ("OpConvertSToF %float %u", (-7f32).to_bits() as i32), ("OpConvertUToF %float %s", 0x4f80_0000), ("OpConvertFToS %uint %minus", -2),
        ("OpFUnordLessThan %bool %nan %minus", 1), ("OpFUnordLessThan %bool %minus %minus", 0), ("OpFUnordGreaterThanEqual %bool %nan %minus", 1),
        ("OpFUnordEqual %bool %nan %minus", 1), ("OpFOrdNotEqual %bool %nan %minus", 0), ("OpFUnordNotEqual %bool %nan %minus", 1),
    ];
    let (mut places, mut body) = (String::new(), String::new());
    for (index, (text, _)) in cases.iter().enumerate() {
        let word = match text.contains("%bool") {
            true => format!("OpSelect %uint %value{index} %place1 %place0"),
            false => format!("OpBitcast %uint %value{index}"),
        };
        places += &format!("%place{index} = OpConstant %uint {index}\n");
        body += &format!("%value{index} = {text}\n%word{index} = {word}
            %at{index} = OpAccessChain %to_word %out %place0 %place{index}\nOpStore %at{index} %word{index}\n");
    }
    let module = assemble(&format!(r#"OpCapability Shader
        %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %out
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %words ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %out DescriptorSet 0
        OpDecorate %out Binding 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %int = OpTypeInt 32 1
        %float = OpTypeFloat 32
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %uint
        %out = OpVariable %to_block StorageBuffer
        %two = OpConstant %uint 2
        %minus = OpConstant %float -2.5
        {places}
        %type = OpTypeFunction %void
        %main = OpFunction %void None %type
        %start = OpLabel
        %first = OpAccessChain %to_word %out %place0 %place0
        %u = OpLoad %uint %first
        %s = OpBitcast %int %u
        %nan = OpBitcast %float %u
        {body}
        OpReturn
        OpFunctionEnd"#));
    let fixture = Fixture::new();
    let (program, buffer) = (fixture.module(&module).unwrap(), fixture.buffer(&vec![-7; cases.len()]));
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
    fixture.run(&kernel_of(&program, "main"), &[Arg::Object(&buffer)], &[1], &[]);
    for (&(text, expected), found) in cases.iter().zip(fixture.read::<i32>(&buffer)) {
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn halves_and_wide_numbers_work_where_the_device_has_them() {
    let Some(fixture) = Fixture::with("cl_khr_fp16").and(Fixture::with("cl_khr_fp64")) else {
        return;
    };
    let source = "enable f16, wgpu_f64;
        struct Data { halves: vec2<f16>, whole: i32, double: f64, long: atomic<u64> }
        @group(0) @binding(0) var<storage, read_write> data: Data;
        @compute @workgroup_size(1) fn main() {
            data.halves = sqrt(data.halves.yx) * 2;
            data.whole = i32(data.halves.x);
            data.double = data.double / 3 + f64(data.halves.y);
            atomicAdd(&data.long, u64(data.double) << 32);
        }";
    let found = run_once(&fixture, source, "-x wgsl", &[0x4880_4400, 1f64.to_bits(), 1]);
    assert_eq!(found, [0x6_4400_4600, (1.0f64 / 3.0 + 4.0).to_bits(), 4 << 32 | 1]);
}
