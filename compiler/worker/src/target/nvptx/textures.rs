//! Sampling by the texture units.
//!
//! A texture is an image and a sampler in one, which only the driver can make. So each
//! pair that a kernel uses gets a slot after the launch block, for the driver to fill.

use trefoil_compiler::KernelInfo;
use trefoil_compiler::native::{NvptxKernel, SamplerSource, TextureSlot};
use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};

use crate::passes::entry::{load_invariant, offset_in_block};
use crate::primitives::{self, TEXTURE, TEXTURE_FLOATS, TEXTURE_INTEGERS};
use crate::target::Optimizer;

pub fn lower(
    module: &Module,
    entry: Function,
    info: &KernelInfo,
    optimizer: &Optimizer,
) -> Result<Vec<TextureSlot>, String> {
    if !primitives::calls(module, entry, TEXTURE).is_empty() {
        // Until then, a sampler's bits have been through a pointer.
        optimizer.run_on(entry, "instcombine<no-verify-fixpoint>")?;
    }
    let (block, mut slots) = (entry.parameters()[0], Vec::new());
    for call in primitives::calls(module, entry, TEXTURE) {
        // An image or a sampler that is chosen at run time goes without.
        let Some(slot) = slot_for(entry, call.operand(0), call.operand(1)) else {
            call.replace_with(Value::i64(0));
            continue;
        };
        let index = slots.iter().position(|known| *known == slot).unwrap_or_else(|| {
            slots.push(slot);
            slots.len() - 1
        });
        let b = Builder::before(call);
        let offset = NvptxKernel::texture_offset(info.block_size, index);
        call.replace_with(load_invariant(&b, Type::int(64), b.offset_by(block, offset as u64)));
    }
    for (name, channel, suffix) in
        [(TEXTURE_FLOATS, Type::float(32), "f32"), (TEXTURE_INTEGERS, Type::int(32), "s32")]
    {
        primitives::lower(module, entry, name, |b, arguments| {
            let intrinsic = format!("llvm.nvvm.tex.unified.2d.v4{suffix}.f32");
            let channels =
                b.intrinsic(&intrinsic, Type::structure(&[channel; 4], false), arguments);
            let insert = |color, index| {
                b.insert(color, b.extract_field(channels, index), Value::i32(index as i32))
            };
            Some((0..4).fold(channel.vector(4).poison(), insert))
        });
    }
    Ok(slots)
}

fn slot_for(entry: Function, image: Value, sampler: Value) -> Option<TextureSlot> {
    Some(TextureSlot {
        image: offset_in_block(entry, image)?,
        sampler: sampler_source(entry, sampler)?,
    })
}

fn sampler_source(entry: Function, sampler: Value) -> Option<SamplerSource> {
    if let Some(bits) = sampler.as_int() {
        return Some(SamplerSource::Constant(bits as u32));
    }
    let is_load = sampler.is(Opcode::Load);
    offset_in_block(entry, is_load.then(|| sampler.operand(0))?).map(SamplerSource::Argument)
}
