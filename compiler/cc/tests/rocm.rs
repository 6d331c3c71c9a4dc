//! Linking ROCm's device libraries, here made of a few lines.

mod common;

use std::fs;
use std::process::Command;

use common::*;
use trefoil_abi::{AmdgpuTarget, Target};
use trefoil_compiler::{Compiler, Language};
use trefoil_llvm::{Module, with_context};

const SINE: &str = "kernel void k(global float2 *x) { *x = sin(*x); }";

/// Its sine is `value`, or twice that if all maths is finite.
fn install(value: f32) {
    let folder = std::path::Path::new("my rocm/amdgcn/bitcode");
    let switch = |on| format!("@__oclc_finite_only_opt = addrspace(4) constant i1 {on}");
    let opencl = "declare float @__ocml_sin_f32(float)
        define linkonce_odr float @_Z3sinf(float %x) {
          %y = call float @__ocml_sin_f32(float %x)
          ret float %y
        }";
    let ocml = format!(
        "@__oclc_finite_only_opt = external addrspace(4) constant i1
        define linkonce_odr float @__ocml_sin_f32(float %x) {{
          %finite = load i1, ptr addrspace(4) @__oclc_finite_only_opt
          %y = select i1 %finite, float {:?}, float {value:?}
          ret float %y
        }}",
        value * 2.0
    );
    let libraries = [
        ("opencl", opencl.into()),
        ("ocml", ocml),
        ("oclc_finite_only_on", switch(true)),
        ("oclc_finite_only_off", switch(false)),
    ];
    let empty = ["ockl", "oclc_unsafe_math_off", "oclc_wavefrontsize64_on", "oclc_isa_version_900"];
    fs::create_dir_all(folder).unwrap();
    for (name, text) in libraries.into_iter().chain(empty.map(|name| (name, String::new()))) {
        let bitcode = with_context(|| Module::from_text(&text).unwrap().to_bitcode());
        fs::write(folder.join(format!("{name}.bc")), bitcode).unwrap();
    }
}

fn build_for(
    chip: &str,
    options: &str,
) -> Result<trefoil_compiler::Built, trefoil_compiler::Error> {
    let (versions, none) = (vec![120], Vec::new());
    let language =
        Language { device_version: 120, versions, extensions: none.clone(), features: none };
    Compiler::new(Target::Amdgpu(AmdgpuTarget::new(chip)), language)
        .build(&source(SINE), options.as_bytes())
}

fn sine_is(value: f32, chip: &str, options: &str) -> bool {
    let code = build_for(chip, options).unwrap().binary.executable.unwrap().code;
    code.windows(4).any(|word| word == value.to_le_bytes())
}

#[test]
fn maths_comes_from_the_libraries_that_are_there_now() {
    isolated(&[("ROCM_PATH", "my rocm")], || {
        install(1234.5);
        assert!(sine_is(1234.5, "gfx900", ""));
        assert!(sine_is(2469.0, "gfx900", "-cl-finite-math-only"));
        assert!(!sine_is(1234.5, "gfx1100", ""));
        install(777.25);
        assert!(sine_is(777.25, "gfx900", ""), "the cache must not hide an update");
    });
}

#[test]
fn a_wrong_path_or_file_is_named() {
    isolated(&[], || {
        install(1.5);
        let log = failure(build_for("gfx900", "--rocm-device-lib-path=/absent"));
        assert!(log.contains("/absent/opencl.bc is missing"), "{log}");
        fs::write("my rocm/amdgcn/bitcode/ocml.bc", "no bitcode").unwrap();
        let log = failure(build_for("gfx900", "'--rocm-path=my rocm'"));
        assert!(log.contains("bitcode/ocml.bc: "), "{log}");
    });
}

#[test]
fn the_command_shows_what_it_found() {
    isolated(&[], || {
        install(1.5);
        let arguments = ["--print-rocm", "--rocm-path=my rocm", "--target", "gfx900"];
        let ended =
            Command::new(env!("CARGO_BIN_EXE_trefoil-cc")).args(arguments).output().unwrap();
        let shown = String::from_utf8(ended.stdout).unwrap();
        assert!(shown.contains("Chips: gfx900\n") && shown.contains("/ocml.bc\n"), "{shown}");
    });
}
