//! The CPU target of this machine, for the CPU driver and the offline compiler alike.

use trefoil_util::settings::Setting;

use crate::{CpuIsa, CpuTarget};

macro_rules! has {
    ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
}

impl CpuTarget {
    /// The best instruction set that the processor has and the user allows.
    pub fn host() -> Self {
        let avx2 = has!("avx2", "fma", "bmi1", "bmi2", "f16c", "lzcnt", "movbe");
        let avx512 = avx2 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
        let ladder = [(CpuIsa::Avx512, avx512), (CpuIsa::Avx2, avx2)];
        let most = Setting::CpuIsa.parse("avx512, avx2 or sse2", CpuIsa::named);
        let is_allowed = |isa: CpuIsa| most.is_none_or(|most| isa <= most);
        let best = ladder.into_iter().find(|&(isa, is_present)| is_present && is_allowed(isa));
        Self { isa: best.map_or(CpuIsa::Sse2, |(isa, _)| isa), width: forced_width() }
    }
}

fn forced_width() -> Option<u32> {
    Setting::CpuWidth.parse("a power of two up to 64", |text| {
        text.parse().ok().filter(|width: &u32| width.is_power_of_two() && *width <= 64)
    })
}
