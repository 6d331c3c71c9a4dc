fn main() {
    let soname = std::env::var("TREFOIL_SONAME").unwrap_or_else(|_| "libTrefoilOpenCL.so.1".into());
    println!("cargo::rerun-if-env-changed=TREFOIL_SONAME");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{soname}");
    // Our threads outlive a dlclose, so the code that they run must too.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
