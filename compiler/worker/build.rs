use std::process::Command;

fn main() {
    let prefix = std::env::var("LLVM_SYS_221_PREFIX").expect("LLVM_SYS_221_PREFIX is set");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    println!("cargo::rerun-if-changed=src/frontend/clang.cpp");
    println!("cargo::rerun-if-changed=src/frontend/overloads.h");
    println!("cargo::rerun-if-changed=src/frontend/reflection.h");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        // It only calls into Clang, and optimising Clang's headers takes long.
        .opt_level(0)
        .flag("-fno-exceptions")
        .flag(format!("-isystem{prefix}/include"))
        .file("src/frontend/clang.cpp")
        .compile("trefoil_clang_shim");

    build_glslang_shim();

    println!("cargo::rustc-link-search={prefix}/lib");
    println!("cargo::rustc-link-lib=clang-cpp");
    // A worker gets no LD_LIBRARY_PATH.
    println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{prefix}/lib");
    // The library tells builds of the compiler apart by their ids.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id=sha1");
    let libraries = ["libLLVM.so", "libclang-cpp.so"].map(|name| {
        let path = format!("{prefix}/lib/{name}");
        let real = std::fs::canonicalize(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        real.display().to_string()
    });
    println!("cargo::rustc-env=LLVM_LIBRARIES={}", libraries.join(":"));

    let clang = Command::new(format!("{prefix}/bin/clang")).arg("-print-resource-dir").output();
    let resources = String::from_utf8(clang.expect("clang runs").stdout).expect("a UTF-8 path");
    println!("cargo::rustc-env=OPENCL_C_BASE_H={}/include/opencl-c-base.h", resources.trim_end());
}

fn build_glslang_shim() {
    println!("cargo::rerun-if-changed=src/shader/glslang.c");
    let mut config = pkg_config::Config::new();
    let found =
        config.cargo_metadata(false).probe("spirv").expect("glslang's spirv.pc is installed");
    cc::Build::new()
        .includes(&found.include_paths)
        .file("src/shader/glslang.c")
        .compile("trefoil_glslang_shim");
    // The libraries may be static, and then they need one another in no one order.
    let folders = found.link_paths.iter().map(|folder| format!("-L{}", folder.display()));
    let names = found.libs.iter().map(String::as_str).chain([
        "glslang-default-resource-limits",
        "stdc++",
        "m",
        "c",
    ]);
    let libraries = names.map(|name| format!("-l{name}"));
    let group =
        ["-Wl,--start-group".into()].into_iter().chain(libraries).chain(["-Wl,--end-group".into()]);
    folders.chain(group).for_each(|argument: String| println!("cargo::rustc-link-arg={argument}"));
}
