use super::*;

/// Makes an installation with empty files, and returns its folder.
fn install(system: &Path, folder: &str) -> PathBuf {
    let folder = system.join(folder);
    fs::create_dir_all(&folder).unwrap();
    for library in LIBRARIES.iter().chain(&["oclc_isa_version_900", "oclc_abi_version_500"]) {
        fs::write(file(&folder, library), "").unwrap();
    }
    folder
}

#[test]
fn the_search_prefers_what_clang_does() {
    let system = tempfile::tempdir().unwrap();
    let own_prefix = system.path().join("home/env");
    let found = || Installation::search(Some(&own_prefix), system.path()).map(|rocm| rocm.folder);
    assert_eq!(found(), None);
    for better in [
        "usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode",
        "usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
        "opt/rocm-6.9.0/amdgcn/bitcode",
        "opt/rocm-6.10.0/lib/llvm/lib/clang/19/lib/amdgcn/bitcode",
        "opt/rocm/amdgcn/bitcode",
        "home/env/lib/amdgcn/bitcode",
    ] {
        let folder = install(system.path(), better);
        assert_eq!(found(), Some(folder));
    }
}

#[test]
fn a_spack_prefix_leads_to_the_libraries_of_its_version() {
    let tree = tempfile::tempdir().unwrap();
    let prefix = |package| format!("{package}-{}", "a".repeat(SPACK_HASH_LENGTH));
    let [own, newest] = ["llvm-amdgpu-6.1.2", "rocm-device-libs-6.4.0"]
        .map(|package| install(tree.path(), &format!("{}/amdgcn/bitcode", prefix(package))));
    let hip = tree.path().join(prefix("hip-6.1.2"));
    fs::create_dir_all(hip.join("bin")).unwrap();
    let version = "# HIP\r\nHIP_VERSION_MAJOR=6\r\nHIP_VERSION_MINOR=1\r\nHIP_VERSION_PATCH=40\r\n";
    fs::write(hip.join("bin/.hipVersion"), version).unwrap();

    let expected = Installation { folder: own, version: Some("6.1.40".into()) };
    assert_eq!(Installation::under(&hip), Ok(expected));
    let trefoil = tree.path().join(prefix("trefoil-0.1.0"));
    assert_eq!(Installation::under(&trefoil).unwrap().folder, newest);
}

#[test]
fn a_wrong_root_names_the_missing_file() {
    let root = tempfile::tempdir().unwrap();
    assert!(Installation::under(root.path()).unwrap_err().contains("/amdgcn/bitcode/opencl.bc"));
    let missing = file(&install(root.path(), "lib/amdgcn/bitcode"), "ockl");
    fs::remove_file(&missing).unwrap();
    assert!(Installation::under(root.path()).unwrap_err().contains(missing.to_str().unwrap()));
}

#[test]
fn the_chip_and_the_options_choose_the_files() {
    let root = tempfile::tempdir().unwrap();
    let folder = install(root.path(), FOLDERS[0]);
    fs::write(file(&folder, "oclc_daz_opt_on"), "").unwrap();
    let rocm = Installation::under(root.path()).unwrap();
    assert_eq!(rocm.processors(), ["gfx900"]);
    assert_eq!(rocm.libraries("gfx1100"), None);

    let libraries = rocm.libraries("gfx900").unwrap();
    let options = CodeOptions::UNSAFE_MATH_OPTIMIZATIONS;
    let switches = [
        "oclc_finite_only_off",
        "oclc_unsafe_math_on",
        "oclc_wavefrontsize64_on",
        "oclc_isa_version_900",
        "oclc_daz_opt_on",
        "oclc_abi_version_500",
    ];
    let expected: Vec<_> = LIBRARIES.iter().chain(&switches).map(|l| file(&folder, l)).collect();
    assert_eq!(libraries.files(&AmdgpuTarget::new("gfx900"), options), expected);

    fs::write(file(&folder, "ocml"), "an update").unwrap();
    assert_ne!(rocm.libraries("gfx900").unwrap(), libraries);
}
