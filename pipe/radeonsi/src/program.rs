//! Loads code, and reads its kernels' AMDHSA descriptors.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use trefoil_abi::amdgpu::{AmdgpuCode, AmdgpuKernel, AmdhsaDescriptor};
use trefoil_abi::{Access, Argument, ArgumentKind, Executable, KernelInfo};
use trefoil_hardware_amd::Generation;
use trefoil_hardware_amd::pm4::rsrc2;
use trefoil_pipe::{Error, Launch, Layout, Program, Result};
use trefoil_winsys_amdgpu::{Buffer, Heap};

use crate::card::Card;
use crate::error::from_winsys;
use crate::estimate::Estimator;
use crate::footprint::Use;
use crate::shape::{Shape, ShapeLayout};

/// The default size of a group, which gives each SIMD of a GFX9 compute unit one wave.
pub const PREFERRED_GROUP_SIZE: u32 = 256;

/// The seconds that a round is first taken to need for each word of code without loops.
/// That allows for scattered accesses to the host's memory.
const WORD_PRIOR: f32 = 1e-6;

/// The bits of [`AmdhsaDescriptor::properties`]. Those that ask for registers are in their order.
pub mod property {
    pub const PRIVATE_SEGMENT_BUFFER: u32 = 1 << 0;
    pub const KERNARG_SEGMENT_PTR: u32 = 1 << 3;
    pub const FLAT_SCRATCH_INIT: u32 = 1 << 5;
    pub const WAVEFRONT_SIZE32: u32 = 1 << 10;
    /// The properties that the driver supports. The others need the queues and packets of ROCm's
    /// runtime.
    pub const KNOWN: u32 =
        PRIVATE_SEGMENT_BUFFER | KERNARG_SEGMENT_PTR | FLAT_SCRATCH_INIT | WAVEFRONT_SIZE32;
}

pub struct Kernel {
    pub entry: u64,
    pub descriptor: AmdhsaDescriptor,
    pub costs: Arc<Estimator>,
    /// Where its launches have the numbers that its cost may depend on. Only a kernel with loops
    /// has that.
    shape: Option<ShapeLayout>,
    /// The offsets of the image arguments that it may write.
    pub written_images: Vec<u32>,
    max_group_size: u32,
}

impl Kernel {
    pub fn has(&self, property: u32) -> bool {
        self.descriptor.properties & property != 0
    }

    pub fn wave_size(&self) -> u32 {
        if self.has(property::WAVEFRONT_SIZE32) { 32 } else { 64 }
    }

    pub fn uses_scratch(&self) -> bool {
        self.descriptor.rsrc2 & rsrc2::SCRATCH_EN != 0
    }

    pub fn shape_of(&self, launch: &Launch<'_>) -> Shape {
        self.shape.as_ref().map(|layout| layout.read(launch)).unwrap_or_default()
    }
}

pub struct AmdProgram {
    /// The code and its constants.
    pub buffer: Arc<Buffer>,
    kernels: Vec<Kernel>,
}

impl AmdProgram {
    pub fn load(card: &Card, executable: &Executable) -> Result<Self> {
        let AmdgpuCode { object, kernels } =
            trefoil_abi::decode(&executable.code).map_err(Error::BadCode)?;
        let buffer =
            Buffer::new(&card.device, Heap::Code, object.size.max(1)).map_err(from_winsys)?;
        let bytes = object.relocate(buffer.address(), |_| None).map_err(Error::BadCode)?;

        // A kernel's code ends before the next entry or descriptor.
        let entry_of = |kernel: &AmdgpuKernel, descriptor: &AmdhsaDescriptor| {
            kernel.descriptor_offset.wrapping_add_signed(descriptor.entry_offset as isize)
        };
        let entries =
            kernels.iter().filter_map(|each| Some(entry_of(each, &each.descriptor(&object)?)));
        let ends: BTreeSet<_> =
            entries.chain(kernels.iter().map(|each| each.descriptor_offset)).collect();

        let load = |(kernel, (_, info)): (&AmdgpuKernel, (usize, &KernelInfo))| {
            let bad = |cause| Error::BadCode(format!("the kernel {} {cause}", info.name));
            let descriptor = kernel.descriptor(&object).ok_or_else(|| bad("has no descriptor"))?;
            if descriptor.properties & !property::KNOWN != 0 {
                return Err(bad("needs a service of ROCm's runtime"));
            }
            let start = entry_of(kernel, &descriptor);
            let end = ends.range(start..).nth(1).copied().unwrap_or(bytes.len());
            let code = bytes.get(start..end).ok_or_else(|| bad("lies outside its program"))?;
            let length = length_without_loops(code, card.generation());
            Ok(Kernel {
                entry: buffer.address() + start as u64,
                descriptor,
                costs: Estimator::new(length.map(|words| words.max(1) as f32 * WORD_PRIOR)),
                shape: length.is_none().then(|| ShapeLayout::new(info)),
                written_images: info
                    .arguments
                    .iter()
                    .filter(writes_image)
                    .map(|it| it.offset)
                    .collect(),
                max_group_size: kernel.max_group_size,
            })
        };
        let kernels = kernels.iter().zip(executable.entries()).map(load).collect::<Result<_>>()?;
        let (host, zeroes) =
            (buffer.host().expect("the host can write code"), object.size - bytes.len());
        host.write(0, &bytes);
        if zeroes > 0 {
            host.fill(Layout::linear(bytes.len(), zeroes), [zeroes, 1, 1], &[0]);
        }
        Ok(Self { buffer, kernels })
    }

    pub fn of(program: &Arc<dyn Program>) -> &Self {
        let program: &dyn Any = program.as_ref();
        program.downcast_ref().expect("the program is this driver's")
    }

    pub fn kernel<'a>(launch: &Launch<'a>) -> &'a Kernel {
        &Self::of(launch.program).kernels[launch.entry]
    }

    /// What each of its launches uses.
    pub fn code(&self) -> Use<'_> {
        Use::read(&self.buffer, 0..self.buffer.size())
    }
}

fn writes_image(argument: &&Argument) -> bool {
    matches!(argument.kind, ArgumentKind::Image(_)) && argument.access != Some(Access::ReadOnly)
}

/// Counts the words of code that do work, or gives `None` if one may be a backward branch or a
/// call. The machine code is searched because LLVM makes loops of its own. A constant that looks
/// like a branch does no harm.
fn length_without_loops(code: &[u8], generation: &Generation) -> Option<usize> {
    const SOP1: u32 = 0x17d;
    const SOPP: u32 = 0x17f;
    let mut words = code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    words.try_fold(0, |length, word| match word >> 23 {
        SOPP if generation.branches.contains(&(word >> 16 & 0x7f)) && (word as i16) < 0 => None,
        SOP1 if generation.indirect_jumps.contains(&(word >> 8 & 0xff)) => None,
        // These are waits, forward branches and padding.
        SOPP => Some(length),
        _ => Some(length + 1),
    })
}

impl Program for AmdProgram {
    fn max_threads_per_block(&self, kernel: usize) -> u32 {
        self.kernels[kernel].max_group_size
    }

    fn preferred_threads_per_block(&self, kernel: usize) -> u32 {
        self.max_threads_per_block(kernel).min(PREFERRED_GROUP_SIZE)
    }
}
