//! Other projects' programs that make SPIR-V.

use std::fs;
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    /// Clang 22 with LLVM's SPIR-V back end.
    Backend,
    /// Clang 15 with Khronos's translator.
    Translator,
}

impl Producer {
    pub const ALL: [Self; 2] = [Self::Backend, Self::Translator];

    /// Compiles OpenCL C. Panics with the tool's diagnostics.
    pub fn compile(self, source: &str, options: &[&str]) -> Vec<u8> {
        // Without the first, neither says which sums cannot overflow.
        let extensions = "--spirv-ext=+SPV_KHR_no_integer_wrap_decoration,+SPV_INTEL_subgroups";
        in_folder("in.cl", source, |folder| match self {
            Self::Backend => {
                let target = ["--target=spirv64v1.4", "-c", "in.cl", "-o", "out.spv"];
                run(folder, "clang-22", &[&target[..], &["-mllvm", extensions], options].concat());
            }
            Self::Translator => {
                let target = ["--target=spir64", "-emit-llvm", "-c", "in.cl", "-o", "in.bc"];
                let pointers = ["-Xclang", "-no-opaque-pointers"];
                run(folder, "clang-15", &[&target[..], &pointers, options].concat());
                run(folder, "llvm-spirv-15", &["in.bc", extensions, "-o", "out.spv"]);
            }
        })
    }
}

/// Compiles HIP without its headers, with the extension that chipStar allows for virtual functions.
pub fn hip_module(source: &str, level: &str) -> Vec<u8> {
    let front = ["--offload=spirv64", "--offload-device-only", "-nogpulib", "-nogpuinc", level];
    let back = ["-O0", "-mtriple=spirv64", "--spirv-ext=+SPV_INTEL_function_pointers"];
    in_folder("in.hip", source, |folder| {
        run(
            folder,
            "clang-22",
            &[&front[..], &["-emit-llvm", "-c", "in.hip", "-o", "in.bc"]].concat(),
        );
        run(folder, "llc-22", &[&back[..], &["-filetype=obj", "in.bc", "-o", "out.spv"]].concat());
    })
}

/// Makes a module of SPIR-V's assembly language, without validating it.
pub fn assemble(text: &str) -> Vec<u8> {
    in_folder("in.spvasm", text, |folder| run(folder, "spirv-as", &["in.spvasm", "-o", "out.spv"]))
}

/// Compiles a GLSL compute shader with Khronos's glslang.
pub fn vulkan_module(source: &str, options: &[&str]) -> Vec<u8> {
    let arguments = [&["-V", "in.comp", "-o", "out.spv"], options].concat();
    in_folder("in.comp", source, |folder| run(folder, "glslangValidator", &arguments))
}

fn in_folder(name: &str, text: &str, make: impl FnOnce(&Path)) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    make(folder.path());
    fs::read(folder.path().join("out.spv")).unwrap()
}

fn run(folder: &Path, program: &str, arguments: &[&str]) {
    // A leak checker or a simulator is meant for the tests themselves.
    let output =
        Command::new(program).args(arguments).current_dir(folder).env_remove("LD_PRELOAD").output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}"));
    let messages = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&messages));
}
