//! Finds ROCm's device libraries, as Clang's driver does. They supply maths to AMD GPUs.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use trefoil_util::settings::Setting;

use trefoil_abi::{AmdgpuTarget, Target};
use trefoil_util::debug;

use crate::CodeOptions;

/// Each calls only those after it.
const LIBRARIES: [&str; 3] = ["opencl", "ocml", "ockl"];

/// In these paths, a name that ends in `*` stands for all that start so, the highest version first.
const SYSTEM_ROOTS: [&str; 4] = ["opt/rocm", "opt/rocm-*", "usr/local", "usr"];
/// Below a root: AMD's two layouts, then those of conda, Debian and Fedora.
const FOLDERS: [&str; 8] = [
    "amdgcn/bitcode",
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
    "lib/amdgcn/bitcode",
    "lib/x86_64-linux-gnu/amdgcn/bitcode",
    "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "lib64/amdgcn/bitcode",
    "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
    "lib/clang/*/amdgcn/bitcode",
];
const SPACK_PACKAGES: [&str; 2] = ["rocm-device-libs", "llvm-amdgpu"];
const SPACK_HASH_LENGTH: usize = 32;

/// What the build options ask for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    /// `--rocm-path`
    pub root: Option<Vec<u8>>,
    /// `--rocm-device-lib-path`
    pub folder: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq)]
pub struct Installation {
    pub folder: PathBuf,
    /// From HIP's version file, if there is one.
    pub version: Option<String>,
}

/// An installation that has a target's chip.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Libraries {
    folder: Vec<u8>,
    /// Changes when the files do, and with it the cache's keys.
    stamp: [u8; 32],
}

impl Installation {
    /// The error says what is missing from a path that the user gave.
    pub fn find(paths: &Paths) -> Result<Option<Self>, String> {
        if Setting::RocmDisable.is_on() {
            return Ok(None);
        }
        let option = |path: &Option<Vec<u8>>| path.clone().map(OsString::from_vec);
        if let Some(folder) = option(&paths.folder).or_else(|| Setting::RocmLibraries.value()) {
            let folder = absolute(folder)?;
            return check(&folder).map(|()| Some(Self { folder, version: None }));
        }
        if let Some(root) = option(&paths.root).or_else(|| Setting::RocmRoot.value()) {
            return Self::under(&absolute(root)?).map(Some);
        }
        // Trefoil may share a prefix, or a Spack tree, with the libraries.
        let own_path = trefoil_util::library::path().and_then(|path| path.canonicalize().ok());
        Ok(Self::search(own_path.as_deref().and_then(|path| path.ancestors().nth(2)), "/".as_ref()))
    }

    fn search(own_prefix: Option<&Path>, system: &Path) -> Option<Self> {
        let own_prefix = own_prefix.filter(|prefix| !prefix.starts_with(system.join("usr")));
        let roots = SYSTEM_ROOTS.iter().flat_map(|pattern| expand(system, pattern));
        own_prefix.map(Path::to_owned).into_iter().chain(roots).find_map(|r| Self::under(&r).ok())
    }

    fn under(root: &Path) -> Result<Self, String> {
        let roots = [vec![root.to_owned()], spack_neighbours(root)].concat();
        let mut folders = roots.iter().flat_map(|root| FOLDERS.map(|f| expand(root, f))).flatten();
        let first = folders.clone().find(|folder| folder.exists());
        let folder = folders.find(|folder| check(folder).is_ok()).or(first);
        let folder = folder.unwrap_or_else(|| root.join(FOLDERS[0]));
        check(&folder).map(|()| Self { folder, version: hip_version(root) })
    }

    /// The chips that it knows, such as `gfx900`.
    pub fn processors(&self) -> Vec<String> {
        let files = expand(&self.folder, "oclc_isa_version_*").into_iter();
        let number = |file: PathBuf| {
            Some(file.file_stem()?.to_str()?.strip_prefix("oclc_isa_version_")?.to_owned())
        };
        let mut names: Vec<_> = files.filter_map(number).map(|n| format!("gfx{n}")).collect();
        names.sort_by_key(|name| (name.len(), name.clone()));
        names
    }

    /// `None` if it lacks the chip.
    pub fn libraries(&self, processor: &str) -> Option<Libraries> {
        let stamp = |name: &str| {
            let found = fs::metadata(file(&self.folder, name)).ok()?;
            Some((found.ino(), found.size(), found.ctime(), found.ctime_nsec()))
        };
        let stamps = (stamp(&isa_library(processor))?, LIBRARIES.map(stamp));
        let folder = self.folder.as_os_str().as_bytes().to_vec();
        Some(Libraries { folder, stamp: crate::checksum::digest(&stamps).into() })
    }
}

impl Libraries {
    /// Those that this machine has for a target. A worker does not share our environment.
    pub fn find(target: &Target, paths: &Paths) -> Result<Option<Self>, String> {
        let Target::Amdgpu(chip) = target else { return Ok(None) };
        let Some(found) = Installation::find(paths)? else { return Ok(None) };
        let libraries = found.libraries(&chip.processor);
        let verdict = if libraries.is_some() { "supplies maths for" } else { "lacks" };
        debug!(Compiler, "ROCm in {} {verdict} {}", found.folder.display(), chip.processor);
        Ok(libraries)
    }

    /// The files to link, in order. The small ones at the end set the others' switches.
    pub fn files(&self, target: &AmdgpuTarget, options: CodeOptions) -> Vec<PathBuf> {
        let file = |name: &str| file(Path::new(OsStr::from_bytes(&self.folder)), name);
        let switch = |name, on| file(&format!("oclc_{name}_{}", if on { "on" } else { "off" }));
        let option = |name, option| switch(name, options.contains(option));
        let mut files = Vec::from(LIBRARIES.map(file));
        files.extend([
            option("finite_only", CodeOptions::FINITE_MATH_ONLY),
            option("unsafe_math", CodeOptions::UNSAFE_MATH),
            switch("wavefrontsize64", target.wave_size() == 64),
            file(&isa_library(&target.processor)),
        ]);
        // Releases differ in which of these they have.
        let older_switches = [
            option("daz_opt", CodeOptions::DENORMS_ARE_ZERO),
            option("correctly_rounded_sqrt", CodeOptions::CORRECTLY_ROUNDED_DIVIDE_SQRT),
        ];
        let abis = ["oclc_abi_version_600", "oclc_abi_version_500"].map(file);
        files.extend(older_switches.into_iter().filter(|file| file.exists()));
        files.extend(abis.into_iter().find(|file| file.exists()));
        files
    }
}

fn isa_library(processor: &str) -> String {
    format!("oclc_isa_version_{}", processor.trim_start_matches("gfx"))
}

fn file(folder: &Path, library: &str) -> PathBuf {
    folder.join(format!("{library}.bc"))
}

fn check(folder: &Path) -> Result<(), String> {
    match LIBRARIES.iter().map(|library| file(folder, library)).find(|file| !file.is_file()) {
        Some(file) => Err(format!("ROCm's device library {} is missing", file.display())),
        None => Ok(()),
    }
}

fn absolute(path: OsString) -> Result<PathBuf, String> {
    path::absolute(&path).map_err(|cause| format!("the ROCm path '{}': {cause}", path.display()))
}

fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.to_owned()], |paths, name| match name.strip_suffix('*') {
        Some(start) => paths.iter().flat_map(|folder| entries(folder, start)).collect(),
        None => paths.iter().map(|folder| folder.join(name)).collect(),
    })
}

/// Those whose names begin with `start`, the highest version first.
fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = names.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(start)).collect();
    names.sort_by_cached_key(|name| {
        let numbers = name[start.len()..].split(['.', '-']).map_while(|n| n.parse::<u64>().ok());
        (numbers.collect::<Vec<_>>(), name.clone())
    });
    names.iter().rev().map(|name| folder.join(name)).collect()
}

/// Spack gives each package a prefix named `PACKAGE-VERSION-HASH`. The same version comes first.
fn spack_neighbours(root: &Path) -> Vec<PathBuf> {
    let name = root.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let (Some(tree), [hash, version, _]) = (root.parent(), &*Vec::from_iter(name.rsplitn(3, '-')))
    else {
        return Vec::new();
    };
    let versions = [format!("{version}-"), String::new()];
    let versions = versions.into_iter().filter(|_| hash.len() == SPACK_HASH_LENGTH);
    let starts = versions.flat_map(|version| SPACK_PACKAGES.map(|p| format!("{p}-{version}")));
    starts.flat_map(|start| entries(tree, &start)).collect()
}

fn hip_version(root: &Path) -> Option<String> {
    let files = ["share/hip/version", "bin/.hipVersion"];
    let text = files.iter().find_map(|file| fs::read_to_string(root.join(file)).ok())?;
    let part = |name| {
        let key = format!("HIP_VERSION_{name}=");
        text.lines().find_map(|line| line.strip_prefix(&key))
    };
    Some([part("MAJOR")?, part("MINOR")?, part("PATCH").unwrap_or("0")].join("."))
}

#[cfg(test)]
mod tests;
