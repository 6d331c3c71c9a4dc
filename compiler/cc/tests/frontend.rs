//! What the front end accepts, and what it reports of kernels.

mod common;

use std::fs;

use common::*;
use trefoil_abi::{ArgumentKind, KernelInfo};
use trefoil_compiler::{Header, Source};

fn only_kernel(text: &str, options: &str) -> KernelInfo {
    let mut kernels = build(text, options).unwrap().binary.executable.unwrap().kernels;
    assert_eq!(kernels.len(), 1);
    kernels.remove(0)
}

/// Checks a condition of the preprocessor.
fn assert_holds(condition: &str, options: &str) {
    let result = build(format!("#if !({condition})\n#error untrue\n#endif\n"), options);
    assert_eq!(result.map(|built| built.log), Ok(String::new()), "{condition}");
}

#[test]
fn diagnostics_have_file_and_line() {
    isolated(&[], || {
        fs::write("bad.h", "\nint f(void) { return missing; }\n").unwrap();
        let log = failure(build("#include \"bad.h\"\n\nkernel void k() { absent = 1; }", ""));
        assert!(log.contains("bad.h:2:22: error: use of undeclared identifier 'missing'"), "{log}");
        assert!(log.contains("\n<source>:3:19: error"), "{log}");
    });
}

#[test]
fn a_zero_in_a_list_of_events_is_an_error_that_names_its_remedy() {
    let build = |zero| {
        build(
            format!("kernel void k() {{ event_t e[2] = {{{zero}}}; wait_group_events(2, e); }}"),
            "",
        )
    };
    let log = failure(build("0"));
    assert!(log.contains("<source>:1:34: error") && log.contains("'(event_t)0'"), "{log}");
    assert!(build("(event_t)0").is_ok());
    let literal = "kernel void k() { wait_group_events(1, (event_t[]){0}); }";
    assert!(failure(common::build(literal, "")).contains("'(event_t)0'"));
}

#[test]
fn files_build_as_people_save_them() {
    isolated(&[], || {
        let saved: &[u8] =
            b"\xef\xbb\xbf// caf\xe9\r\n#define ONE \\\r\n 1\r\nconstant char s[] = \"\xe9\";";
        fs::write("saved.h", saved).unwrap();
        let joined = [saved, b"\n\xef\xbb\xbfkernel void k(global int *out) { *out = ONE; }\0"];
        assert_eq!(build(joined.concat(), "-Werror").unwrap().log, "");
        assert_eq!(build("#include <saved.h>", "-Werror").unwrap().log, "");
    });
}

#[test]
fn old_kernels_build_with_warnings() {
    isolated(&[], || {
        let text = "
            inline int plain(int x) { return x; }
            inline __attribute__((noinline)) int apart(int x) { return x; }
            void take(global float *p) { *p = 1; }
            __attribute__((unheard_of)) kernel void k(global int *out) {
                const n = 2;
                long address = out;
                take(out);
                out[1] = plain(n) + apart(address);
            }";
        assert_eq!(build(text, "").unwrap().log.matches("warning:").count(), 4);
        assert_eq!(build(text, "-w -cl-opt-disable").unwrap().log, "");
        assert_eq!(failure(build(text, "-Werror")).matches("error:").count(), 4);
    });
}

#[test]
fn macros_follow_the_device_and_the_options() {
    isolated(&[], || {
        assert_holds("__OPENCL_VERSION__ == 300 && __OPENCL_C_VERSION__ == 120", "");
        assert_holds("__OPENCL_C_VERSION__ == 110", "-cl-std=CL1.1");
        assert_holds("__opencl_c_fp64 && !defined __opencl_c_pipes", "-cl-std=CL3.0");
        assert_holds("cl_khr_fp64 && cl_test_unknown_to_clang && !defined cl_khr_fp16", "");
        assert_holds("!defined __IMAGE_SUPPORT__ && !defined __FAST_RELAXED_MATH__", "");
        assert_holds("__FAST_RELAXED_MATH__", "-cl-fast-relaxed-math");
        assert_holds("F(2) == 3 && !defined G && C == 97", "-D 'F(x)=(x + 1)' -DG -UG -DC='a'");
        let pragma = "#pragma OPENCL EXTENSION cl_test_unknown_to_clang : enable\n";
        assert_eq!(build(pragma, "").unwrap().log, "");
        assert!(failure(build(KERNEL, "-cl-std=CL2.0")).contains("no OpenCL C 2.0"));
    });
}

#[test]
fn embedded_headers_hide_files_and_find_each_other() {
    isolated(&[], || {
        fs::create_dir_all("my headers/sub").unwrap();
        fs::write("my headers/sub/a.h", "#error hidden").unwrap();
        fs::write("my headers/disk.h", "#pragma once\n#include \"c.h\"\nint once() { return C; }")
            .unwrap();
        let header = |name: &str, text: &str| Header { name: name.into(), text: text.into() };
        let source = Source {
            text: "#include <sub/a.h>\n#include <disk.h>\n#include <sub/../disk.h>\nint f() { return B; }".into(),
            headers: vec![
                header("sub/a.h", "#include \"../b.h\""),
                header("b.h", "#define B 1"),
                header("b.h", "#error the first of a name counts"),
                header("./c.h", "#define C 1"),
            ],
        };
        assert_eq!(compiler().compile(&source, b"-I \"my headers\"").unwrap().log, "");
    });
}

#[test]
fn type_punning_works_unless_strict_aliasing_is_asked_for() {
    isolated(&[], || {
        fs::write("k.cl", KERNEL).unwrap();
        let assumes_types = |option| {
            let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_trefoil-cc"));
            let output = command.args(["k.cl", "--target=generic", "--emit=llvm", option]).output();
            String::from_utf8(output.unwrap().stdout).unwrap().contains(", !tbaa")
        };
        assert!(!assumes_types("-w") && assumes_types("-cl-strict-aliasing"));
    });
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    isolated(&[], || {
        let sum = vec!["x"; 20_000].join(" + ");
        let built = compiler().compile(&source(format!("int f(int x) {{ return {sum}; }}")), b"");
        assert_eq!(built.unwrap().log, "");
    });
}

#[test]
fn arguments_are_naturally_aligned_in_the_launch_block() {
    isolated(&[], || {
        let kernel = only_kernel(
            "typedef struct __attribute__((packed)) { char c; int i; } Packed;
             typedef struct __attribute__((aligned(64))) { char c; } Aligned;
             kernel void k(Aligned a, char c, Packed p, float3 f, local int *l, global int *g,
                           char3 d, constant int *n) {}",
            "",
        );
        let value = |size| ArgumentKind::Value { size };
        let start = size_of::<trefoil_abi::launch::LaunchHeader>().next_multiple_of(64) as u32;
        let layout: Vec<_> = kernel.arguments.iter().map(|a| (a.offset - start, a.kind)).collect();
        let expected = [
            (0, value(64)),
            (64, value(1)),
            (65, value(5)),
            (80, value(16)),
            (96, ArgumentKind::Local),
            (104, ArgumentKind::Global),
            (128, value(4)),
            (136, ArgumentKind::Constant),
        ];
        assert_eq!((&layout[..], kernel.kernarg_size - start), (&expected[..], 160));
    });
}

#[test]
fn kernels_tell_their_declarations() {
    isolated(&[], || {
        let text = "__attribute__((reqd_work_group_size(8, 2, 1), vec_type_hint(uint4)))
                    kernel void k(global const volatile unsigned int *restrict in) {}";
        let kernel = only_kernel(text, "-cl-kernel-arg-info");
        assert_eq!(kernel.attributes, "reqd_work_group_size(8,2,1) vec_type_hint(uint4)");
        assert_eq!(kernel.required_local_size, Some([8, 2, 1]));
        assert!(kernel.exposes_argument_info && kernel.needs_uniform_groups);
        let argument = &kernel.arguments[0];
        assert_eq!((&*argument.name, &*argument.type_name), ("in", "uint*"));
        assert!(argument.is_const && argument.is_volatile && argument.is_restrict);

        let kernel = only_kernel(text, "-cl-std=CL3.0");
        assert!(!kernel.exposes_argument_info && !kernel.needs_uniform_groups);
        assert!(
            only_kernel(text, "-cl-std=CL3.0 -cl-uniform-work-group-size").needs_uniform_groups
        );
    });
}

#[test]
fn an_undefined_function_s_error_names_a_call() {
    let text = "int missing(int); static int unused(void) { return missing(0); }
        #define TWICE(x) 2 * missing(x)
        kernel void k(global int *out) { *out = TWICE(1); }";
    let expected = "<source>:3:49: error: undefined function missing\n";
    assert_eq!(failure(build(text, "")), expected);
    let object = compiler().compile(&source(text), b"").unwrap().binary;
    assert_eq!(failure(compiler().link(&[&object], b"")), expected);
}

#[test]
fn remarks_go_to_the_log_and_change_no_code() {
    let text = "kernel void k(global int *a, global int *at) {
        a[get_global_id(0)] = a[at[get_global_id(0)]];
    }";
    let [plain, remarked] = ["", "--remarks"].map(|options| build(text, options).unwrap());
    assert!(remarked.log.starts_with("<source>:2:31: remark: kernel 'k': this load is a gather"));
    assert_eq!((remarked.log.lines().count(), &*plain.log), (1, ""));
    assert_eq!(remarked.binary, plain.binary);
    // A binary has no lines.
    let log = compiler().build_binary(&plain.binary, b"--remarks").unwrap().log;
    assert!(log.starts_with("remark: kernel 'k': this load is a gather"), "{log}");
}
