//! The one table of environment variables.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::fork::Lazy;

/// The name of the platform of Mesa's whose library this one is installed as.
pub fn replaced_platform() -> Option<&'static str> {
    static NAME: Lazy<Option<&str>> =
        Lazy::new(|| match crate::library::path()?.file_name()?.to_str()?.split_once('.')?.0 {
            "libMesaOpenCL" => Some("Clover"),
            "libRusticlOpenCL" => Some("rusticl"),
            _ => None,
        });
    *NAME
}

/// Something that users can set in the environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// Comma-separated drivers to load.
    Drivers,
    /// Comma-separated [`crate::debug::Flag`] names.
    Debug,
    /// The start of the names of files that take dumps in place of standard error.
    DebugFile,
    /// The file that takes a timeline.
    Trace,
    /// Comma-separated checks to compile into kernels.
    Check,
    /// Options that follow the application's in `clBuildProgram`.
    ExtraBuildOptions,
    /// The same for `clCompileProgram`.
    ExtraCompileOptions,
    /// The same for `clLinkProgram`.
    ExtraLinkOptions,
    /// The type that all devices claim.
    DeviceType,
    /// The name that the platform claims.
    PlatformName,
    /// The OpenCL version that the platform claims, as `major.minor`.
    PlatformVersion,
    /// The same for all devices.
    DeviceVersion,
    /// The OpenCL C version that all devices claim.
    DeviceLanguageVersion,
    /// The path of `trefoil-cc`.
    Compiler,
    /// The seconds that one build may take.
    CompilerTimeLimit,
    /// The memory that one build may take.
    CompilerMemoryLimit,
    /// When a build falls back to plain code.
    CompilerFallback,
    /// Comma-separated optimisations to turn off.
    DisabledPasses,
    /// The folder under which the program cache lives.
    CacheDir,
    /// Turns the program cache off.
    CacheDisable,
    /// The most that the program cache may hold.
    CacheMaxSize,
    /// The instruction set of the CPU device, when less than the host's is wanted.
    CpuIsa,
    /// How many work-items the CPU device runs side by side; 1 turns the vectorizer off.
    CpuWidth,
    /// How many work-items a GPU's thread runs, whatever the kernel and the grid.
    GpuCoarsening,
    /// Keeps shared virtual memory out of a card's own.
    SvmOnHost,
    /// Comma-separated switches of the AMD driver.
    AmdDebug,
    /// Has OpenGL's objects copied through the host, even where a driver can reach them.
    GlCopy,
    /// The root of a ROCm installation.
    RocmRoot,
    /// The folder of ROCm's device libraries.
    RocmLibraries,
    /// Leaves ROCm's device libraries unused.
    RocmDisable,
}

impl Setting {
    /// The variables that give this setting; the first that is set wins.
    fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Drivers => &["TREFOIL_DRIVERS", "RUSTICL_ENABLE"],
            Self::Debug => &["TREFOIL_DEBUG", "CLOVER_DEBUG"],
            Self::DebugFile => &["TREFOIL_DEBUG_FILE", "CLOVER_DEBUG_FILE"],
            Self::Trace => &["TREFOIL_TRACE"],
            Self::Check => &["TREFOIL_CHECK"],
            Self::ExtraBuildOptions => {
                &["TREFOIL_EXTRA_BUILD_OPTIONS", "CLOVER_EXTRA_BUILD_OPTIONS"]
            }
            Self::ExtraCompileOptions => {
                &["TREFOIL_EXTRA_COMPILE_OPTIONS", "CLOVER_EXTRA_COMPILE_OPTIONS"]
            }
            Self::ExtraLinkOptions => &["TREFOIL_EXTRA_LINK_OPTIONS", "CLOVER_EXTRA_LINK_OPTIONS"],
            Self::DeviceType => {
                &["TREFOIL_DEVICE_TYPE", "CLOVER_DEVICE_TYPE", "RUSTICL_DEVICE_TYPE"]
            }
            Self::PlatformName => &["TREFOIL_PLATFORM_NAME"],
            Self::PlatformVersion => {
                &["TREFOIL_PLATFORM_VERSION", "CLOVER_PLATFORM_VERSION_OVERRIDE"]
            }
            Self::DeviceVersion => {
                &["TREFOIL_DEVICE_VERSION", "CLOVER_DEVICE_VERSION_OVERRIDE", "RUSTICL_CL_VERSION"]
            }
            Self::DeviceLanguageVersion => {
                &["TREFOIL_DEVICE_CLC_VERSION", "CLOVER_DEVICE_CLC_VERSION_OVERRIDE"]
            }
            Self::Compiler => &["TREFOIL_CC"],
            Self::CompilerTimeLimit => &["TREFOIL_CC_TIME_LIMIT"],
            Self::CompilerMemoryLimit => &["TREFOIL_CC_MEMORY_LIMIT"],
            Self::CompilerFallback => &["TREFOIL_CC_FALLBACK"],
            Self::DisabledPasses => &["TREFOIL_CC_DISABLE"],
            Self::CacheDir => &["TREFOIL_CACHE_DIR", "MESA_SHADER_CACHE_DIR"],
            Self::CacheDisable => &["TREFOIL_CACHE_DISABLE", "MESA_SHADER_CACHE_DISABLE"],
            Self::CacheMaxSize => &["TREFOIL_CACHE_MAX_SIZE", "MESA_SHADER_CACHE_MAX_SIZE"],
            Self::CpuIsa => &["TREFOIL_CPU_ISA"],
            Self::CpuWidth => &["TREFOIL_CPU_WIDTH"],
            Self::GpuCoarsening => &["TREFOIL_GPU_COARSENING"],
            Self::SvmOnHost => &["TREFOIL_SVM_ON_HOST"],
            Self::AmdDebug => &["TREFOIL_AMD_DEBUG"],
            Self::GlCopy => &["TREFOIL_GL_COPY"],
            Self::RocmRoot => &["ROCM_PATH"],
            Self::RocmLibraries => &["HIP_DEVICE_LIB_PATH"],
            Self::RocmDisable => &["TREFOIL_ROCM_DISABLE"],
        }
    }

    /// The variable that gives it, and its value.
    fn source(self) -> Option<(&'static str, OsString)> {
        // Beside Mesa's own platforms, their variables are meant for them alone.
        let is_ours = |name: &&&str| {
            replaced_platform().is_some()
                || !name.starts_with("CLOVER_") && !name.starts_with("RUSTICL_")
        };
        self.variables().iter().filter(is_ours).find_map(|&name| Some((name, variable(name)?)))
    }

    /// The value, if it is set and not empty.
    pub fn value(self) -> Option<OsString> {
        self.source().map(|(_, value)| value)
    }

    /// What `read` makes of the value. One that it refuses counts as unset.
    pub fn parse<T>(self, expected: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let parsed = read(&self.value()?.to_string_lossy());
        if parsed.is_none() {
            self.complain(&format!("ignored, as it is not {expected}"));
        }
        parsed
    }

    /// Says what is wrong with the value: once, and only to one who asked for debug output.
    pub fn complain(self, fault: &str) {
        static TOLD: AtomicU32 = AtomicU32::new(0);
        let own = 1 << self as u32;
        if let Some((name, value)) = self.source()
            && Self::Debug.value().is_some()
            && TOLD.fetch_or(own, Relaxed) & own == 0
        {
            crate::debug::print(format_args!("{name}={}: {fault}", value.display()));
        }
    }

    /// The variable and value that hand this setting on to another process.
    pub fn assignment(self) -> Option<(&'static str, OsString)> {
        Some((self.variables()[0], self.value()?))
    }

    /// A value such as `1.2`, as 120.
    pub fn version(self) -> Option<u32> {
        self.parse("a version such as 1.2", |text| {
            let (major, minor) = text.trim().split_once('.')?;
            let digit = |text: &str| text.parse::<u32>().ok().filter(|digit| *digit < 10);
            Some(digit(major)? * 100 + digit(minor)? * 10)
        })
    }

    /// Bytes, written as Mesa reads them: with `K`, `M` or `G`, and in gigabytes without.
    pub fn size(self) -> Option<u64> {
        self.parse("a whole number above 0 with K, M or G", |text| {
            let digits = text.bytes().take_while(u8::is_ascii_digit).count();
            let unit = match text.as_bytes().get(digits) {
                Some(b'K' | b'k') => 1 << 10,
                Some(b'M' | b'm') => 1 << 20,
                _ => 1 << 30,
            };
            Some(text[..digits].parse::<u64>().ok()?.saturating_mul(unit)).filter(|&size| size > 0)
        })
    }

    /// The items of a comma-separated value.
    pub fn list(self) -> Option<Vec<String>> {
        let value = self.value()?;
        Some(value.to_string_lossy().split(',').map(|item| item.trim().to_owned()).collect())
    }

    /// What the items of a comma-separated value name. Unknown ones are left out.
    pub fn flags<T: Copy>(self, names: &[(&str, T)]) -> Vec<T> {
        let find = |word: &String| {
            let found = names.iter().find(|(name, _)| name == word).map(|&(_, flag)| flag);
            if found.is_none() {
                let known = Vec::from_iter(names.iter().map(|&(name, _)| name)).join(", ");
                self.complain(&format!("'{word}' is ignored, as it is none of {known}"));
            }
            found
        };
        self.list().unwrap_or_default().iter().filter_map(find).collect()
    }

    /// Whether the value is one that Mesa reads as true.
    pub fn is_on(self) -> bool {
        let truth = self.parse("true or false", |text| match text.to_lowercase().as_str() {
            "1" | "y" | "yes" | "t" | "true" => Some(true),
            "0" | "n" | "no" | "f" | "false" => Some(false),
            _ => None,
        });
        truth == Some(true)
    }
}

/// An environment variable that is set and not empty. A set-uid program has none:
/// its environment belongs to someone else.
pub fn variable(name: &str) -> Option<OsString> {
    // SAFETY: getauxval only reads the process's auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        return None;
    }
    std::env::var_os(name).filter(|value| !value.is_empty())
}
