//! Chooses where a kernel's groups run and how large they may be, so that it has registers enough.
//!
//! A group's waves share the registers of one compute unit. From GFX10 on, *WGP mode* spreads them
//! over two. Those have a vector cache each, so that mode costs an invalidation at each barrier.

use std::collections::HashMap;

use trefoil_abi::AmdgpuTarget;
use trefoil_abi::amdgpu::AmdhsaDescriptor;
use trefoil_llvm::{Attribute, Function, Module, Place};
use trefoil_passes::{Context, Optimization, Result, kernel};

use super::waves;
use crate::gpu::{self, Gpu};

pub const WGP_MODE: Optimization = Optimization {
    name: "wgp-mode",
    summary: "Spreads a group over two compute units, where that saves spills",
};

/// The vector registers that instructions can name.
const MOST_REGISTERS: u32 = 256;

/// In a group of this size a work-item can have all of those. ROCm allows no more.
const SMALL_GROUP_SIZE: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Placement {
    OneUnit,
    /// On one unit, with at most [`SMALL_GROUP_SIZE`] work-items.
    SmallGroups,
    TwoUnits,
}

/// An object file, and the descriptor of each entry.
pub type Assembled = (Vec<u8>, Vec<AmdhsaDescriptor>);

impl Placement {
    pub fn group_size(self, entry: Function) -> u32 {
        if self == Self::SmallGroups { SMALL_GROUP_SIZE } else { gpu::max_group_size(entry) }
    }

    /// The vector registers that a work-item of the largest group can have.
    fn register_limit(self, target: &AmdgpuTarget, entry: Function) -> u32 {
        let (chip, size) = (target.chip(), self.group_size(entry));
        let simds = chip.generation.simds_per_unit * if self == Self::TwoUnits { 2 } else { 1 };
        let waves = size.div_ceil(waves::size(entry, target)).div_ceil(simds).max(1);
        let (registers, granule) = chip.register_file();
        let [registers, granule] = [registers, granule].map(|count| count / passes(entry, target));
        (registers / waves / granule * granule).min(MOST_REGISTERS)
    }
}

/// RDNA runs a wave of 64 in two passes, and each of its registers takes two.
fn passes(entry: Function, target: &AmdgpuTarget) -> u32 {
    waves::size(entry, target) / target.chip().generation.wave_size
}

/// Finds each entry's placement by trial, and returns those with their code.
pub fn choose(
    module: &Module,
    cx: &Context<'_>,
    assemble: impl Fn(Module) -> Result<Assembled>,
) -> Result<(Vec<Placement>, Assembled)> {
    use Placement::*;
    let (target, entries) = (AmdgpuTarget::of(cx), kernel::entries(module));
    let generation = target.chip().generation;
    let has_pairs = generation.unit_group == 2 && cx.allows(&WGP_MODE);
    let registers = |entry, descriptor: &AmdhsaDescriptor| {
        ((descriptor.rsrc1 & 0x3f) + 1) * generation.vgpr_granule / passes(entry, target)
    };
    let mut trials = HashMap::new();
    let mut try_out = |plan: &Vec<Placement>| -> Result<Vec<AmdhsaDescriptor>> {
        if !trials.contains_key(plan) {
            trials.insert(plan.clone(), assemble(apply(module.clone(), target, plan))?);
        }
        Ok(trials[plan].1.clone())
    };

    let mut plan = vec![OneUnit; entries.len()];
    let first = try_out(&plan)?;
    let mut best = (plan.clone(), first.clone());
    for ((placement, &entry), descriptor) in plan.iter_mut().zip(&entries).zip(&first) {
        let limit = OneUnit.register_limit(target, entry);
        if descriptor.private_size > 0
            && limit < MOST_REGISTERS
            && registers(entry, descriptor) >= limit
        {
            let is_free = kernel::REQUIRED_SIZE.get(entry).is_empty();
            *placement = if is_free {
                SmallGroups
            } else if has_pairs {
                TwoUnits
            } else {
                OneUnit
            };
        }
    }
    for (index, descriptor) in try_out(&plan)?.into_iter().enumerate() {
        if descriptor.private_size < first[index].private_size {
            (best.0[index], best.1[index]) = (plan[index], descriptor);
        }
    }

    // Small groups have shown what a kernel would like to have. It can do with somewhat less.
    plan.clone_from(&best.0);
    for ((placement, &entry), descriptor) in plan.iter_mut().zip(&entries).zip(&best.1) {
        let may_fit =
            4 * registers(entry, descriptor) <= 5 * TwoUnits.register_limit(target, entry);
        if *placement == SmallGroups && has_pairs && may_fit {
            *placement = TwoUnits;
        }
    }
    for (index, descriptor) in try_out(&plan)?.into_iter().enumerate() {
        if descriptor.private_size > best.1[index].private_size {
            plan[index] = best.0[index];
        } else if plan[index] == TwoUnits {
            cx.applies(&WGP_MODE, entries[index]);
        }
    }
    try_out(&plan)?;
    let assembled = trials.remove(&plan).expect("it has just been tried");
    Ok((plan, assembled))
}

/// Tells the code generator of each entry's placement.
pub fn apply(module: Module, target: &AmdgpuTarget, plan: &[Placement]) -> Module {
    let mut spread = Vec::new();
    for (entry, placement) in kernel::entries(&module).into_iter().zip(plan) {
        match placement {
            Placement::OneUnit => {}
            Placement::SmallGroups => limit_group_size(entry, SMALL_GROUP_SIZE),
            Placement::TwoUnits => spread.push(entry),
        }
    }
    // A subroutine's barriers must suit its callers. Those for two units are right on one too.
    if !spread.is_empty() {
        spread.extend(module.definitions().filter(|&each| !kernel::is_entry(each)));
    }
    for function in spread {
        let features = super::features(target, waves::size(function, target));
        let features = features.replace("+cumode", "-cumode");
        function.add_attribute(Place::Function, Attribute::text("target-features", &features));
        function.remove_attribute(Place::Function, "amdgpu-waves-per-eu");
    }
    module
}

pub fn limit_group_size(entry: Function, most: u32) {
    let sizes = format!("1,{most}");
    entry.add_attribute(Place::Function, Attribute::text("amdgpu-flat-work-group-size", &sizes));
    // The attributor may have derived it from larger sizes.
    entry.remove_attribute(Place::Function, "amdgpu-waves-per-eu");
}
