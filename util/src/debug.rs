//! `TREFOIL_DEBUG`. Apart from the reports of `TREFOIL_CHECK`, nothing else goes to standard error.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

use crate::fork::Lazy;
use crate::settings::Setting;

/// A kind of debug output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    /// Why an API call failed.
    Api,
    /// Which devices were found, and why others were passed over.
    Devices,
    /// Workers, the cache, build logs and the compiler's decisions.
    Compiler,
    /// The OpenCL C of each build.
    Source,
    /// The LLVM IR that goes to the code generator.
    Ir,
    /// The LLVM IR after every pass.
    Passes,
    /// The generated assembly.
    Asm,
    /// At exit, the time that kernels, transfers and builds have taken.
    Profile,
    /// The names of the CPU's code, in the map that perf reads.
    Perf,
}

const NAMES: [(&str, Flag); 12] = [
    ("api", Flag::Api),
    ("devices", Flag::Devices),
    ("compiler", Flag::Compiler),
    ("source", Flag::Source),
    ("ir", Flag::Ir),
    ("passes", Flag::Passes),
    ("asm", Flag::Asm),
    ("profile", Flag::Profile),
    ("perf", Flag::Perf),
    // Clover's names.
    ("clc", Flag::Source),
    ("llvm", Flag::Ir),
    ("native", Flag::Asm),
];

static ENABLED: Lazy<Vec<Flag>> = Lazy::new(|| Setting::Debug.flags(&NAMES));

impl Flag {
    pub fn is_enabled(self) -> bool {
        ENABLED.contains(&self)
    }
}

/// Writes one message. Use [`debug!`](crate::debug!), which checks the flag first.
pub fn write(flag: Flag, message: fmt::Arguments<'_>) {
    let ending = match flag {
        Flag::Source => ".cl",
        Flag::Ir | Flag::Passes => ".ll",
        Flag::Asm => ".asm",
        _ => return print(message),
    };
    let Some(mut path) = Setting::DebugFile.value().filter(|path| path != "stderr") else {
        return print(message);
    };
    path.push(ending);
    let file = File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(format!("{message}\n").as_bytes()))
    {
        print(format_args!("{}: {error}", path.display()));
    }
}

pub(crate) fn print(message: fmt::Arguments<'_>) {
    forward(&format!("trefoil: {message}\n"));
}

/// Rust prints each panic, also one that is caught. The library has a copy of Rust's runtime to
/// itself, so the hook does not reach an application's own panics.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| crate::debug!(Api, "{panic}")));
}

/// Writes the messages of another process of ours, as they are.
pub fn forward(messages: &str) {
    // A forked child may find the lock of `io::stderr` taken for good.
    // SAFETY: the descriptor is only written to, which fails if the host has closed it.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _ = stderr.write_all(messages.as_bytes());
}

/// Writes a message if a [`Flag`] is on: `debug!(Api, "size {size} is too large")`.
#[macro_export]
macro_rules! debug {
    ($flag:ident, $($message:tt)*) => {
        if $crate::debug::Flag::$flag.is_enabled() {
            $crate::debug::write($crate::debug::Flag::$flag, format_args!($($message)*));
        }
    };
}
