//! What is wrong or unsupported is a build error with its line.

use trefoil_tests::*;

fn log_of(fixture: &Fixture, program: &Owned, options: &str) -> String {
    assert_eq!(build(program, options), CL_BUILD_PROGRAM_FAILURE);
    fixture.build_log(program)
}

#[test]
fn errors_have_their_line() {
    const WGSL: &str = "@compute @workgroup_size(1) fn main() {\n";
    const GLSL: &str =
        "#version 450\nlayout(binding = 0) readonly buffer B { int x; }; void main() {";
    let fixture = Fixture::new();
    for (language, start, rest, line, words) in [
        ("wgsl", WGSL, "let x = ;\n}", 2, "expected expression"),
        ("wgsl", WGSL, "\nlet x = nothing;\n}", 3, "nothing"),
        ("wgsl", WGSL, "let x = subgroupAdd(1u);\n}", 2, "sub-group"),
        ("wgsl", WGSL, "}\n@group(0) @binding(0) var t: texture_2d<f32>;", 3, "textures"),
        ("wgsl", WGSL, "}\n@fragment fn paint() { discard; }", 3, "not a compute shader"),
        ("wgsl", WGSL, "}\n\noverride size: u32;", 4, "-D size="),
        ("wgsl", WGSL, "x = 1;\n}\n@group(0) @binding(0) var<storage> x: i32;", 2, "store"),
        (
            "wgsl",
            WGSL,
            "}\nstruct A { @align(16) a: i32 }\nstruct B { x: i32, a: A }",
            4,
            "@align(16)",
        ),
        ("glsl", GLSL, "}\nlayout(binding = 1, row_major) buffer M { mat4 m; };", 3, "row-major"),
        ("glsl", GLSL, "}\nlayout(binding = 1) uniform M { mat2 m[2]; };", 3, "gaps"),
        ("glsl", GLSL, "}\nlayout(binding = 1, row_major) uniform M { mat3x4 m; };", 3, "square"),
        (
            "glsl",
            "layout(binding = 0, row_major) uniform M { mat4 m[2]; };",
            "void main() {\nmat4 both[2] = m;\n}",
            2,
            "several row-major",
        ),
        ("glsl", "shared ivec2 v;", "void main() {\natomicAdd(v.y, 1);\n}", 2, "not supported"),
        ("glsl", GLSL, "\n\nint y = ;\n}", 4, "syntax error"),
        ("glsl", GLSL, "\nint y = nothing;\n}", 3, "nothing"),
        ("glsl", GLSL, "\r\n\r\natomicAdd(x, 1);\r\n}", 4, "readonly"),
        ("glsl", "#version 450\r", "// A\rvoid main() {\rint y = nothing;\r}", 4, "nothing"),
        ("wgsl", WGSL, "// A\rlet x = nothing;\r}", 3, "nothing"),
        ("glsl", GLSL, "}\nlayout(binding = 1, r32f) uniform image2D picture;", 3, "textures"),
    ] {
        let log =
            log_of(&fixture, &fixture.source([start, rest].concat()), &format!("-x {language}"));
        assert!(
            log.starts_with(&format!("<source>:{line}:")) && log.contains(words),
            "{rest}\n{log}"
        );
    }
    assert_eq!(build(&fixture.source(""), "-x hlsl"), CL_INVALID_BUILD_OPTIONS);
}

#[test]
fn errors_in_spirv_have_the_line_of_its_debug_information() {
    let glsl = "#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : require
        layout(binding = 0) buffer B { uint x; };
        void main() {
            x = subgroupAdd(x);
        }";
    let fixture = Fixture::new();
    let program = super::vulkan_program(&fixture, glsl, &["-g", "--target-env", "vulkan1.1"]);
    let log = log_of(&fixture, &program, "");
    assert!(log.starts_with("in.comp:5: error: SPIR-V: OpGroupNonUniformIAdd: sub-group"), "{log}");
}
