//! The offline compiler.

mod common;

use std::fs;
use std::process::Command;

use common::*;
use trefoil_abi::CpuTarget;

/// The exit status, standard output and standard error.
fn run(arguments: &[&str]) -> (i32, Vec<u8>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_trefoil-cc")).args(arguments).output().unwrap();
    (output.status.code().unwrap(), output.stdout, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn arguments_are_listed_with_build_options_anywhere() {
    isolated(&[], || {
        fs::create_dir("sub").unwrap();
        fs::write("sub/type.h", "#define POINTER local TYPE *").unwrap();
        fs::write(
            "sub/k.cl",
            "#include \"type.h\"\nkernel void k(POINTER p, write_only image2d_t i) {}",
        )
        .unwrap();
        let (status, listed, _) =
            run(&["-D", "TYPE=unsigned int", "sub/k.cl", "--emit", "args", "-w"]);
        let expected = "k\tp\tuint*\tnone\tlocal\nk\ti\timage2d_t\twrite_only\tglobal\n";
        assert_eq!((status, &listed[..]), (0, expected.as_bytes()));
    });
}

#[test]
fn errors_name_the_file_and_set_the_exit_status() {
    isolated(&[], || {
        fs::write("a \"b\".cl", "\u{feff}\nnonsense x;").unwrap();
        let (status, _, errors) = run(&["a \"b\".cl"]);
        assert!(status == 1 && errors.starts_with("a \"b\".cl:2:1: error"), "{errors}");
        let (status, _, errors) = run(&["absent.cl"]);
        assert!(status == 1 && errors.contains("absent.cl"), "{errors}");
        let (status, _, errors) = run(&["absent.cl", "-cl-unheard-of"]);
        assert!(status == 2 && errors.contains("-cl-unheard-of"), "{errors}");
        let (status, _, errors) = run(&["absent.cl", "--target", "gfx700"]);
        assert!(status == 2 && errors.contains("gfx900"), "{errors}");
        fs::write("a.wgsl", "\nnonsense").unwrap();
        let (status, _, errors) = run(&["a.wgsl"]);
        assert!(status == 1 && errors.starts_with("a.wgsl:2:1: error"), "{errors}");
    });
}

#[test]
fn llvm_ir_needs_the_names_of_passes() {
    isolated(&[], || {
        fs::write("k.cl", KERNEL).unwrap();
        assert_eq!(run(&["k.cl", "--stop-after", "inline", "-o", "k.ll"]).0, 0);
        let (status, _, errors) = run(&["k.ll"]);
        assert!(status == 2 && errors.contains("--passes"), "{errors}");
        assert_eq!(errors.lines().count(), 1, "{errors}");
        assert_eq!(run(&["k.ll", "--passes", "add-trap-exits"]).0, 0);
    });
}

#[test]
fn binaries_load_with_their_native_code() {
    isolated(&[], || {
        fs::write("k.cl", KERNEL).unwrap();
        let (status, bytes, _) = run(&["k.cl", "--emit", "binary"]);
        let loaded = compiler_of(CpuTarget::host()).load(&bytes).unwrap();
        assert_eq!((status, &*loaded.executable.unwrap().kernels[0].name), (0, "k"));
    });
}

#[test]
fn each_kernel_is_reported() {
    isolated(&[], || {
        let source = "kernel void spin(global int *p) { while (atomic_xchg(p, 1)); p[1]++; atomic_xchg(p, 0); }
            kernel void table(global int *p) {
                local int shared[16];
                int own[1000], id = get_local_id(0);
                for (int i = 0; i < p[0]; i++) own[p[i]] = shared[id] = i;
                barrier(CLK_LOCAL_MEM_FENCE);
                p[id] = own[shared[id ^ 1]];
            }";
        fs::write("k.cl", source).unwrap();
        let (_, _, report) = run(&["k.cl"]);
        assert!(report.contains("'spin': vectorized, up to"), "{report}");
        assert!(report.contains("'table': vectorized"), "{report}");
        let (_, _, report) = run(&["k.cl", "--target", "sm_90"]);
        assert!(report.contains("64 bytes of local memory, 4000 of scratch"), "{report}");

        let (_, assembly, report) = run(&["k.cl", "--target", "gfx1030"]);
        let assembly = String::from_utf8(assembly).unwrap();
        let last = |key| assembly.rsplit_once(key).unwrap().1.split_whitespace().next().unwrap();
        let (registers, scratch) = (last(" .vgpr_count:"), last(" .private_segment_fixed_size:"));
        assert!(report.contains(&format!("'table': {registers} vector and")), "{report}");
        assert!(report.contains(&format!("64 bytes of local memory, {scratch} of")), "{report}");
    });
}

#[test]
fn a_shader_is_known_by_its_name_or_by_an_option() {
    isolated(&[], || {
        let source = "layout(binding = 3) uniform Sizes { uint n; } sizes; void main() {}";
        for (name, options) in [("k.comp", &[][..]), ("k.wgsl", &["-x", "glsl"])] {
            fs::write(name, source).unwrap();
            let (_, listed, errors) = run(&[&[name, "--emit", "args"], options].concat());
            assert_eq!(listed, b"main\tsizes\tSizes*\tnone\tconstant\n", "{errors}");
        }
    });
}
