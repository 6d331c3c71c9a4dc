fn main() {
    let prefix = std::env::var("LLVM_SYS_221_PREFIX").expect("LLVM_SYS_221_PREFIX is set");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    println!("cargo::rerun-if-changed=shim");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .flag("-fno-exceptions")
        .flag(format!("-isystem{prefix}/include"))
        .files(
            ["alias", "debug", "emit", "infer", "ir", "outline", "promote", "remap"]
                .map(|name| format!("shim/{name}.cpp")),
        )
        .compile("trefoil_llvm_shim");
}
