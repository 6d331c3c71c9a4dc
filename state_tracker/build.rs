fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libTrefoilOpenCL.so.1");
    // Our threads outlive a dlclose, so the code that they run must too.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
