//! The offline compiler.

mod common;

use std::fs;
use std::process::Command;

use common::*;
use trefoil_compiler::CpuTarget;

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
    });
}

#[test]
fn binaries_load_with_their_native_code() {
    isolated(&[], || {
        fs::write("k.cl", KERNEL).unwrap();
        let (status, bytes, _) = run(&["k.cl", "--emit", "binary"]);
        let loaded = compiler_for(CpuTarget::host().isa).load(&bytes).unwrap();
        assert_eq!((status, &*loaded.executable.unwrap().kernels[0].name), (0, "k"));
    });
}
