use std::env;

fn main() {
    let prefix = env::var("LLVM_SYS_221_PREFIX").expect("LLVM_SYS_221_PREFIX is set");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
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

    // glslang's libraries may be static, and then they need one another in no one order.
    let glslang = env::var("DEP_TREFOIL_FRONTEND_GLSLANG").expect("the front ends name them");
    let libraries = glslang.split(' ').chain(["stdc++", "m", "c"]).map(|name| format!("-l{name}"));
    let group =
        ["-Wl,--start-group".into()].into_iter().chain(libraries).chain(["-Wl,--end-group".into()]);
    group.for_each(|argument: String| println!("cargo::rustc-link-arg={argument}"));
}
