//! Under the name of one of Mesa's libraries, Trefoil obeys Mesa's variables.

use std::fs;

use tempfile::TempDir;
use trefoil_tests::*;

const SOURCE: &str = "kernel void test(global int *out) { *out = VALUE; }";

fn as_clover(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    installed_as("libMesaOpenCL.so.1", &[&[("RUSTICL_ENABLE", "cpu")], variables].concat(), body)
}

fn as_rusticl(variables: &[(&str, &str)], body: impl FnOnce()) {
    installed_as("libRusticlOpenCL.so.1", variables, body);
}

fn value_of(fixture: &Fixture, program: &Owned) -> i32 {
    let out = fixture.buffer(&[0]);
    fixture.run(&kernel_of(program, "test"), &[Arg::Object(&out)], &[1], &[]);
    fixture.read(&out)[0]
}

fn device_type() -> cl_device_type {
    Fixture::new().device_info(CL_DEVICE_TYPE).get()
}

#[test]
fn extra_build_options_follow_the_programs_own() {
    as_clover(&[("CLOVER_EXTRA_BUILD_OPTIONS", "-U VALUE -D VALUE=2")], || {
        let fixture = Fixture::new();
        assert_eq!(value_of(&fixture, &fixture.program(SOURCE, "-D VALUE=1")), 2);
    });
}

#[test]
fn extra_compile_and_link_options_reach_their_stages() {
    let variables = [
        ("CLOVER_EXTRA_COMPILE_OPTIONS", "-D VALUE=3"),
        ("CLOVER_EXTRA_LINK_OPTIONS", "-create-library"),
    ];
    as_clover(&variables, || {
        let fixture = Fixture::new();
        let object = fixture.source(SOURCE);
        ok!(clCompileProgram(*object, 0, null(), null(), 0, null(), null(), None, null_mut()));
        let linked = create!(clLinkProgram(
            *fixture.context,
            0,
            null(),
            null(),
            1,
            &*object,
            None,
            null_mut()
        ));
        let linked = Owned::program(linked.unwrap());
        let kind = query!(clGetProgramBuildInfo(*linked, fixture.device(), CL_PROGRAM_BINARY_TYPE));
        assert_eq!(kind.get::<u32>(), CL_PROGRAM_BINARY_TYPE_LIBRARY);
    });
}

#[test]
fn clover_sets_the_type_and_the_versions() {
    let variables = [
        ("CLOVER_DEVICE_TYPE", "accelerator"),
        ("CLOVER_PLATFORM_VERSION_OVERRIDE", "2.1"),
        ("CLOVER_DEVICE_VERSION_OVERRIDE", "1.2"),
        ("CLOVER_DEVICE_CLC_VERSION_OVERRIDE", "1.1"),
    ];
    as_clover(&variables, || {
        let fixture = Fixture::new();
        assert_eq!(device_type(), CL_DEVICE_TYPE_ACCELERATOR);
        assert!(
            query!(clGetPlatformInfo(platform(), CL_PLATFORM_VERSION))
                .text()
                .starts_with("OpenCL 2.1 ")
        );
        assert!(fixture.device_info(CL_DEVICE_VERSION).text().starts_with("OpenCL 1.2 "));
        assert_eq!(fixture.device_info(CL_DEVICE_OPENCL_C_VERSION).text(), "OpenCL C 1.1 ");
    });
}

#[test]
fn clover_dumps_go_to_files() {
    let folder = TempDir::new().unwrap();
    let start = folder.path().join("dump");
    let variables =
        [("CLOVER_DEBUG", "clc,llvm,native"), ("CLOVER_DEBUG_FILE", start.to_str().unwrap())];
    if as_clover(&variables, || drop(Fixture::new().program(SOURCE, "-D VALUE=4242"))).is_some() {
        for (ending, text) in [("cl", SOURCE), ("ll", "i32 4242"), ("asm", "4242")] {
            assert!(
                fs::read_to_string(start.with_extension(ending)).unwrap().contains(text),
                "{ending}"
            );
        }
    }
}

#[test]
fn rusticl_sets_the_driver_the_type_and_the_version() {
    let variables = [
        ("RUSTICL_ENABLE", "llvmpipe:0"),
        ("RUSTICL_DEVICE_TYPE", "gpu"),
        ("RUSTICL_CL_VERSION", "2.2"),
    ];
    as_rusticl(&variables, || {
        assert_eq!((devices().len(), device_type()), (1, CL_DEVICE_TYPE_GPU));
        assert!(Fixture::new().device_info(CL_DEVICE_VERSION).text().starts_with("OpenCL 2.2 "));
    });
}

#[test]
fn rusticl_enables_only_the_devices_that_it_numbers() {
    as_rusticl(&[("RUSTICL_ENABLE", "llvmpipe:1")], || {
        let status = call!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, null_mut(), &mut 0));
        assert_eq!(status, CL_DEVICE_NOT_FOUND);
    });
}

#[test]
fn the_cache_obeys_mesa_under_any_name() {
    let folder = TempDir::new().unwrap();
    let variables =
        [("TREFOIL_CACHE_DIR", ""), ("MESA_SHADER_CACHE_DIR", folder.path().to_str().unwrap())];
    let build = || drop(Fixture::new().program(SOURCE, "-D VALUE=1"));
    for disabled in ["true", "false"] {
        let variables = [&variables[..], &[("MESA_SHADER_CACHE_DISABLE", disabled)]].concat();
        if installed_as("libTrefoilOpenCL.so.1", &variables, build).is_some() {
            assert_eq!(folder.path().join("trefoil").exists(), disabled == "false");
        }
    }
}

#[test]
fn under_its_own_name_it_leaves_them_to_mesa() {
    installed_as(
        "libTrefoilOpenCL.so.1",
        &[("RUSTICL_ENABLE", "iris"), ("CLOVER_DEVICE_TYPE", "custom")],
        || {
            assert_ne!(device_type(), CL_DEVICE_TYPE_CUSTOM);
        },
    );
}

fn check_name(name: &str) {
    assert_eq!(query!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME)).text(), name);
    assert!(query!(clGetPlatformInfo(platform(), CL_PLATFORM_VERSION)).text().contains("Trefoil"));
}

#[test]
fn in_clovers_place_the_platform_has_its_name() {
    as_clover(&[], || check_name("Clover"));
}

#[test]
fn in_rusticls_place_the_platform_has_its_name() {
    as_rusticl(&[], || check_name("rusticl"));
}

#[test]
fn the_users_name_for_the_platform_comes_first() {
    as_rusticl(&[("TREFOIL_PLATFORM_NAME", "Shamrock")], || check_name("Shamrock"));
}
