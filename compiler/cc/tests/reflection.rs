//! `--emit args` and `--emit types`.

use std::io::Write;
use std::process::Command;

/// The lines with spaces for tabs, or the diagnostics.
fn emit(what: &str, target: &str, source: &str) -> Result<Vec<String>, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(source.as_bytes()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_trefoil-cc"));
    command.args(["--target", target, "-cl-std=CL2.0", "--emit", what]).arg(file.path());
    let output = command.output().unwrap();
    let [lines, errors] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    output
        .status
        .success()
        .then(|| lines.lines().map(|line| line.replace('\t', " ")).collect())
        .ok_or(errors)
}

#[test]
fn all_36_image_forms_are_listed_from_declarations() {
    let kinds = "1d 1d_array 1d_buffer 2d 2d_array 2d_depth 2d_array_depth 3d \
        2d_msaa 2d_array_msaa 2d_msaa_depth 2d_array_msaa_depth";
    let (mut source, mut expected) = (String::new(), Vec::new());
    for kind in kinds.split_whitespace() {
        for access in ["read_only", "write_only", "read_write"] {
            source += &format!("kernel void {access}_{kind}({access} image{kind}_t i);\n");
            expected.push(format!("{access}_{kind} i image{kind}_t {access} global"));
        }
    }
    assert_eq!(expected.len(), 36);
    assert_eq!(emit("args", "generic", &source), Ok(expected));
}

#[test]
fn types_adds_variables_and_sees_through_typedefs() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        typedef half8 H; typedef float3 F; typedef F Color; typedef double16 D;
        kernel void k(global H *, Color, write_only pipe D, sampler_t, queue_t);
        kernel void k(global H *h, Color c, write_only pipe D p, sampler_t s, queue_t q) {
            local D tile[2][3];
            for (unsigned short i = 0; i < 2; i++) { event_t e; clk_event_t d; reserve_id_t r; }
            intel_sub_group_avc_ime_payload_t m;
        }
        void helper(int x) { int y; }";
    let expected = [
        "k h H* none global half8*",
        "k c Color none private float3",
        "k p pipe D write_only global pipe double16",
        "k s sampler_t none private sampler_t",
        "k q queue_t none private queue_t",
        "k tile D[2][3] none local double16[2][3]",
        "k i ushort none private ushort",
        "k e event_t none private event_t",
        "k d clk_event_t none private clk_event_t",
        "k r reserve_id_t none private reserve_id_t",
        "k m intel_sub_group_avc_ime_payload_t none private intel_sub_group_avc_ime_payload_t",
    ];
    assert_eq!(emit("types", "generic", source).unwrap(), expected);
    assert_eq!(emit("args", "generic", source).unwrap().len(), 5);
}

#[test]
fn a_type_that_the_device_lacks_names_its_extension() {
    let errors =
        emit("asm", "cpu", "void f() { intel_sub_group_avc_sic_result_t r; }").unwrap_err();
    assert!(errors.contains("needs cl_intel_device_side_avc_motion_estimation"), "{errors}");
}
