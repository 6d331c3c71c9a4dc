//! `TREFOIL_AMD_DEBUG`: switches that keep the driver off a path, to find a fault or to avoid it.

use trefoil_util::fork::Lazy;
use trefoil_util::settings::Setting;

#[derive(Clone, Copy, PartialEq)]
pub enum Switch {
    /// Buffers are never copied or filled by shaders.
    NoBlit,
    /// They always are, which waits for the compiler.
    ForceBlit,
    /// Each command waits for the one before.
    NoOverlap,
    /// A command buffer's launches are encoded anew for each run.
    NoLists,
    /// Every wait is an ioctl.
    NoUserFence,
    /// Kernel arguments stay in system memory.
    NoVramArguments,
    /// An integrated GPU works on a copy of the application's memory.
    NoZeroCopy,
    /// No transfer goes to SDMA.
    NoSdma,
    /// All between VRAM and the host do, however small.
    ForceSdma,
    /// The images that the driver allocates are linear.
    NoTiling,
}

const NAMES: &[(&str, Switch)] = &[
    ("noblit", Switch::NoBlit),
    ("forceblit", Switch::ForceBlit),
    ("nooverlap", Switch::NoOverlap),
    ("nolists", Switch::NoLists),
    ("nouserfence", Switch::NoUserFence),
    ("novramargs", Switch::NoVramArguments),
    ("nozerocopy", Switch::NoZeroCopy),
    ("nosdma", Switch::NoSdma),
    ("forcesdma", Switch::ForceSdma),
    ("notiling", Switch::NoTiling),
];

static SET: Lazy<Vec<Switch>> = Lazy::new(|| Setting::AmdDebug.flags(NAMES));

impl Switch {
    pub fn is_set(self) -> bool {
        SET.contains(&self)
    }
}
