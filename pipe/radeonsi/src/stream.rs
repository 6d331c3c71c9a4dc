//! The packets of one submission, with the waits and cache invalidations between its commands.
//!
//! Shaders work through L2, and so does the DMA engine before GFX12. A shader's own caches write
//! through but are not kept coherent, and the fence that the kernel puts after a submission writes
//! L2 back.

use trefoil_hardware_amd::pm4::{self, Opcode, Register, coherency, dma, event, gcr};
use trefoil_hardware_amd::{CacheControl, Generation};
use trefoil_winsys_amdgpu::Engine;

use crate::card::Card;
use crate::footprint::{Footprint, Use};
use crate::switches::Switch;

/// The bytes that `ZPASS_DONE` takes for each render backend.
const OCCLUSION_COUNTER_SIZE: usize = 16;

/// What the packets so far may have left running.
#[derive(Default)]
struct Running {
    shaders: bool,
    dma: bool,
    footprint: Footprint,
    /// The caches that will be stale once it has ended.
    outdates: Option<Caches>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Caches {
    /// The vector and scalar caches of the compute units.
    Shader,
    /// The shaders' caches and L2, which is written back first.
    Data,
    /// The instruction caches too.
    All,
}

pub struct Stream {
    generation: &'static Generation,
    ring: Engine,
    engines: usize,
    words: Vec<u32>,
    running: Running,
    /// The caches that may hold what has since been overwritten.
    stale: Option<Caches>,
    /// Whether shaders have ended since L2 was written back.
    l2_is_dirty: bool,
    has_dispatched: bool,
    is_secondary: bool,
}

impl Stream {
    pub fn new(card: &Card) -> Self {
        Self {
            generation: card.generation(),
            ring: card.engine(),
            engines: card.info().num_shader_engines as usize,
            words: Vec::new(),
            running: Running::default(),
            stale: None,
            l2_is_dirty: false,
            has_dispatched: false,
            is_secondary: false,
        }
    }

    /// A stream of dispatches that others will [append](Self::append).
    pub fn secondary(card: &Card) -> Self {
        Self { has_dispatched: true, is_secondary: true, ..Self::new(card) }
    }

    pub fn into_words(self) -> Vec<u32> {
        self.words
    }

    /// Adds the words of a secondary stream, as a command that has begun.
    pub fn append(&mut self, words: &[u32]) {
        self.begin_dispatch();
        self.words.extend_from_slice(words);
        self.note_shaders();
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Starts a command, behind a wait if it depends on any that may still run. Returns whether it
    /// will run alone. A barrier depends on all, and all on it.
    pub fn begin_command(&mut self, uses: &[Use<'_>], is_barrier: bool) -> bool {
        let is_alone = self.running.outdates.is_none()
            || is_barrier
            || self.running.footprint.conflicts_with(uses)
            || Switch::NoOverlap.is_set();
        if is_alone {
            self.wait();
        }
        self.running.footprint.add(uses);
        self.running.footprint.is_barrier = is_barrier;
        is_alone
    }

    /// Makes what follows wait for all that came before.
    pub fn wait(&mut self) {
        if self.words.is_empty() && !self.is_secondary {
            if self.ring == Engine::Graphics {
                self.packet(Opcode::ContextControl, &[pm4::UPDATE_ENABLES; 2]);
            }
            // The host may have written anything, code included.
            self.invalidate(Caches::All);
        }
        self.wait_for_dma();
        let Running { shaders, outdates, .. } = std::mem::take(&mut self.running);
        if shaders {
            self.packet(Opcode::EventWrite, &[event::CS_PARTIAL_FLUSH]);
        }
        self.stale = self.stale.max(outdates);
        self.l2_is_dirty |= shaders;
    }

    fn wait_for_dma(&mut self) {
        // The compute ring of GFX12 waits for each transfer, and has no bit to ask for that.
        if std::mem::take(&mut self.running.dma) && !self.generation.dma_bypasses_l2 {
            // A transfer of nothing, which the command processor waits for.
            self.dma(dma::SRC_SEL_L2 | dma::CP_SYNC, 0, 0, 0);
        }
    }

    /// Prepares the caches and the registers for the shaders of a command that has begun.
    pub fn begin_dispatch(&mut self) {
        if let Some(caches) = self.stale.take() {
            self.invalidate(caches);
        }
        // Other processes have used the ring since our last submission.
        if !std::mem::replace(&mut self.has_dispatched, true) {
            for (engine, &register) in self.generation.engine_masks.iter().enumerate() {
                self.set(register, &[if engine < self.engines { !0 } else { 0 }]);
            }
            for &(register, value) in self.generation.fixed_registers {
                self.set(register, &[value]);
            }
        }
    }

    /// Sets registers that follow one another, even if they have these values already:
    /// radeonsi found that leaving such writes out breaks dispatches on a compute ring.
    pub fn set(&mut self, first: Register, values: &[u32]) {
        if values.is_empty() {
            return;
        }
        let (opcode, base) = if first >= pm4::UCONFIG_REGISTERS {
            (Opcode::SetUconfigReg, pm4::UCONFIG_REGISTERS)
        } else {
            (Opcode::SetShReg, pm4::SH_REGISTERS)
        };
        self.words.extend([pm4::header(opcode, 1 + values.len()), (first.0 - base.0) / 4]);
        self.words.extend_from_slice(values);
    }

    pub fn dispatch(&mut self, [x, y, z]: [u32; 3], initiator: u32) {
        self.packet(Opcode::DispatchDirect, &[x, y, z, initiator]);
        self.note_shaders();
    }

    fn note_shaders(&mut self) {
        self.running.shaders = true;
        self.running.outdates = self.running.outdates.max(Some(Caches::Shader));
    }

    pub fn copy(&mut self, to: u64, from: u64, size: usize) {
        self.dma_run(dma::SRC_SEL_L2, to, size, |done| from + done);
    }

    /// Repeats a word. The address and the size are multiples of 4.
    pub fn fill(&mut self, to: u64, word: u32, size: usize) {
        self.dma_run(dma::SRC_SEL_DATA, to, size, |_| word.into());
    }

    /// The bytes that [`Self::timestamp`] may write.
    pub fn timestamp_size(card: &Card) -> usize {
        let counters = if card.engine() == Engine::Graphics { card.info().num_rb_pipes } else { 0 };
        size_of::<u64>() + OCCLUSION_COUNTER_SIZE * counters as usize
    }

    /// Writes the GPU's clock as the first 64 bits at an address, once all that came before has ended.
    /// Later shaders do not wait for that.
    pub fn timestamp(&mut self, to: u64) {
        self.wait_for_dma();
        if self.ring == Engine::Graphics {
            // GFX9 hangs there unless the occlusion counters are dumped just before.
            let [low, high] = pm4::split(to + size_of::<u64>() as u64);
            self.packet(Opcode::EventWrite, &[event::ZPASS_DONE, low, high]);
        }
        let [low, high] = pm4::split(to);
        let body = [event::BOTTOM_OF_PIPE_TS, event::DATA_SEL_TIMESTAMP, low, high, 0, 0, 0];
        self.packet(Opcode::ReleaseMem, &body[..self.generation.release_mem_words]);
    }

    /// Ends the stream. The kernel's fence would not wait for DMA.
    pub fn finish(mut self) -> Vec<u32> {
        self.wait();
        let padded = self.words.len().next_multiple_of(pm4::FETCH_WORDS);
        self.words.resize(padded, pm4::header(Opcode::Nop, 0));
        self.words
    }

    fn dma_run(&mut self, source_kind: u32, to: u64, size: usize, source: impl Fn(u64) -> u64) {
        let Generation { dma_limit: limit, dma_bypasses_l2, .. } = *self.generation;
        if dma_bypasses_l2 && self.l2_is_dirty {
            self.invalidate(Caches::Data);
        }
        for done in (0..size).step_by(limit) {
            self.dma(source_kind, to + done as u64, source(done as u64), limit.min(size - done));
        }
        let stale = if dma_bypasses_l2 { Caches::Data } else { Caches::Shader };
        self.running.dma = true;
        self.running.outdates = self.running.outdates.max(Some(stale));
    }

    fn dma(&mut self, flags: u32, to: u64, source: u64, size: usize) {
        let ([to_low, to_high], [low, high]) = (pm4::split(to), pm4::split(source));
        let body = [flags | dma::DST_SEL_L2, low, high, to_low, to_high, size as u32];
        self.packet(Opcode::DmaData, &body);
    }

    fn invalidate(&mut self, caches: Caches) {
        const POLL_INTERVAL: u32 = 10;
        let from = |least, bits| if caches >= least { bits } else { 0 };
        self.l2_is_dirty &= caches < Caches::Data;
        // Between the control and the interval are the size and the base of a range: all memory.
        match self.generation.cache_control {
            CacheControl::Coherency { size_high } => {
                use coherency::*;
                let engine = if self.ring == Engine::Graphics { ENGINE_ME } else { 0 };
                let control = engine
                    | TCL1_ACTION_ENA
                    | SH_KCACHE_ACTION_ENA
                    | from(Caches::Data, TC_ACTION_ENA | TC_WB_ACTION_ENA)
                    | from(Caches::All, SH_ICACHE_ACTION_ENA);
                self.packet(Opcode::AcquireMem, &[control, !0, size_high, 0, 0, POLL_INTERVAL]);
            }
            CacheControl::GlobalRequest { data, l2 } => {
                let control = data | from(Caches::Data, l2) | from(Caches::All, gcr::GLI_INV);
                self.packet(Opcode::AcquireMem, &[0, !0, 0xff, 0, 0, POLL_INTERVAL, control]);
            }
        }
    }

    fn packet(&mut self, opcode: Opcode, body: &[u32]) {
        self.words.push(pm4::header(opcode, body.len()));
        self.words.extend_from_slice(body);
    }
}

#[cfg(test)]
mod tests {
    use trefoil_hardware_amd::Chip;

    use super::*;

    #[test]
    fn a_register_is_set_again_to_the_value_that_it_has() {
        let mut stream = Stream {
            generation: Chip::identify(141, 1).unwrap().generation,
            ring: Engine::Compute,
            engines: 4,
            words: Vec::new(),
            running: Running::default(),
            stale: None,
            l2_is_dirty: false,
            has_dispatched: false,
            is_secondary: false,
        };
        for values in [&[7][..], &[], &[7]] {
            stream.set(pm4::COMPUTE_RESOURCE_LIMITS, values);
        }
        assert_eq!(stream.words, [0xc001_7600, 0x215, 7].repeat(2));
    }
}
