//! `TREFOIL_DEBUG`: the only way that Trefoil writes to standard error.

use std::fmt;
use std::io::Write;
use std::sync::LazyLock;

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
    /// The LLVM IR that goes to the code generator.
    Ir,
    /// The LLVM IR after every pass.
    Passes,
    /// The generated assembly.
    Asm,
}

const NAMES: [(&str, Flag); 6] = [
    ("api", Flag::Api),
    ("devices", Flag::Devices),
    ("compiler", Flag::Compiler),
    ("ir", Flag::Ir),
    ("passes", Flag::Passes),
    ("asm", Flag::Asm),
];

static ENABLED: LazyLock<Vec<Flag>> = LazyLock::new(|| {
    let mut flags = Vec::new();
    for word in Setting::Debug.list().unwrap_or_default() {
        match NAMES.iter().find(|(name, _)| *name == word) {
            Some((_, flag)) => flags.push(*flag),
            None => {
                let known = NAMES.map(|(name, _)| name).join(", ");
                print(format_args!("TREFOIL_DEBUG has no flag '{word}'; it has {known}"));
            }
        }
    }
    flags
});

impl Flag {
    pub fn is_enabled(self) -> bool {
        ENABLED.contains(&self)
    }
}

/// Writes one message. Use [`debug!`](crate::debug!), which checks the flag first.
pub fn print(message: fmt::Arguments<'_>) {
    forward(&format!("trefoil: {message}\n"));
}

/// Writes the messages of another process of ours, as they are.
pub fn forward(messages: &str) {
    // The host may have closed standard error, and eprintln! would panic.
    let _ = std::io::stderr().write_all(messages.as_bytes());
}

/// Writes a message if a [`Flag`] is on: `debug!(Api, "size {size} is too large")`.
#[macro_export]
macro_rules! debug {
    ($flag:ident, $($message:tt)*) => {
        if $crate::debug::Flag::$flag.is_enabled() {
            $crate::debug::print(format_args!($($message)*));
        }
    };
}
