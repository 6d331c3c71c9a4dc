//! Gives waves of 64 to the RDNA kernels that mostly wait at barriers.
//!
//! A barrier, and the waits, branches and scalar instructions around it, run once for each wave.
//! Where little lies between barriers, half as many waves so have much less to issue. radeonsi's
//! default is 64 too. Sub-groups keep their size: each is then half of a wave.

use trefoil_abi::AmdgpuTarget;
use trefoil_llvm::{Attribute, Function, Module, Opcode, Place, Value};
use trefoil_passes::analysis::flow::Flow;
use trefoil_passes::property::Property;
use trefoil_passes::{Context, Pass, Result, kernel};

use super::BARRIER;
use crate::gpu::{self, Gpu};

pub const PASS: Pass =
    Pass::optional("widen-waves", "Gives waves of 64 to a kernel that mostly meets barriers", run);

const SIZE: Property<u32> = Property::new("trefoil-wave-size");
const WIDE: u32 = 64;

/// The instructions for each barrier, up to which the cost of a wave outweighs that of its lanes.
const MOST_PER_BARRIER: f32 = 32.0;
/// The rounds that a loop is taken to have.
const ROUNDS: f32 = 8.0;

/// The size of an entry's waves.
pub fn size(function: Function, target: &AmdgpuTarget) -> u32 {
    SIZE.find(function).unwrap_or(target.wave_size())
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let target = AmdgpuTarget::of(cx);
    for entry in kernel::entries(module) {
        if target.wave_size() < WIDE
            && gpu::max_group_size(entry).is_multiple_of(WIDE)
            && !entry.instructions().into_iter().any(depends_on_size)
            && mostly_meets_barriers(entry)
        {
            SIZE.set(entry, WIDE);
            let features = super::features(target, WIDE);
            entry.add_attribute(Place::Function, Attribute::text("target-features", features));
            cx.remark(entry, "its waves have 64 lanes");
        }
    }
    Ok(())
}

/// Whether an instruction may have been made for the target's size of wave. So may a variable,
/// since the limit on private memory is that of a wave.
fn depends_on_size(instruction: Value) -> bool {
    let tells_size = |callee: Function| {
        let name = callee.name();
        !callee.is_intrinsic() || ["mbcnt", "wave", "getreg"].iter().any(|it| name.contains(it))
    };
    match instruction.assembly() {
        Some(assembly) => !assembly.text.is_empty(),
        None => {
            instruction.is(Opcode::Alloca)
                || gpu::is_convergent(instruction) && !is_barrier(instruction)
                || instruction.callee().is_some_and(tells_size)
        }
    }
}

fn is_barrier(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name() == BARRIER)
}

fn mostly_meets_barriers(entry: Function) -> bool {
    let (flow, mut barriers, mut instructions) = (Flow::new(entry), 0.0, 0.0);
    for (id, block) in flow.blocks.iter().enumerate() {
        let runs = ROUNDS.powi(flow.loops_around(id).count() as i32);
        for instruction in block.instructions() {
            if is_barrier(instruction) {
                barriers += runs;
            } else if !instruction.is(Opcode::Phi) && !instruction.is(Opcode::Fence) {
                instructions += runs;
            }
        }
    }
    instructions <= MOST_PER_BARRIER * barriers
}
