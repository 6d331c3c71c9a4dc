//! The command processor: runs PM4 packets.

use std::time::{Duration, Instant};

use super::clock::JobTimer;
use super::hazards::{Cache, Engine, Route};
use super::memory::{Access, Memory};
use super::registers::Registers;
use super::{Gpu, IndirectBuffer, dispatch};
use crate::chip::Generation;
use crate::drm::{Permission, statistics};
use crate::settings::SETTINGS;
use crate::{Checked, bit, field, join, shader};

const NOP: u32 = 0x10;
const DISPATCH_DIRECT: u32 = 0x15;
const WRITE_DATA: u32 = 0x37;
const WAIT_REG_MEM: u32 = 0x3c;
const INDIRECT_BUFFER: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const SURFACE_SYNC: u32 = 0x43;
const EVENT_WRITE: u32 = 0x46;
const EVENT_WRITE_EOP: u32 = 0x47;
const RELEASE_MEM: u32 = 0x49;
const DMA_DATA: u32 = 0x50;
const ACQUIRE_MEM: u32 = 0x58;
const SET_SH_REG: u32 = 0x76;
const SET_UCONFIG_REG: u32 = 0x79;
const SET_SH_REG_INDEX: u32 = 0x9b;
const SET_SH_REG_PAIRS: u32 = 0xba;
const SET_UCONFIG_REG_PAIRS: u32 = 0xbe;
/// These only prepare drawing, and the graphics ring passes over them: CLEAR_STATE,
/// CONTEXT_CONTROL, PFP_SYNC_ME, SET_CONFIG_REG, SET_CONTEXT_REG, SET_UCONFIG_REG_INDEX,
/// SET_CONTEXT_REG_PAIRS and SET_CONTEXT_REG_PAIRS_PACKED.
const GRAPHICS_STATE: [u32; 8] = [0x12, 0x28, 0x42, 0x68, 0x69, 0x7a, 0xb8, 0xb9];

const CS_PARTIAL_FLUSH: u32 = 0x07;
const CACHE_FLUSH_AND_INV_TS: u32 = 0x14;
const ZPASS_DONE: u32 = 0x15;
const PIPELINESTAT_START: u32 = 0x19;
const PIPELINESTAT_STOP: u32 = 0x1a;
const BOTTOM_OF_PIPE_TS: u32 = 0x28;
const CS_DONE: u32 = 0x2f;

const FETCH: Access = Access::Untracked(Permission::Read);
const SIGNAL: Access = Access::Untracked(Permission::Write);

/// How long WAIT_REG_MEM polls before the GPU counts as hung.
const HANG_TIME: Duration = Duration::from_secs(10);

/// What a packet does to the caches.
#[derive(Default)]
struct CacheActions {
    /// In the order of `Cache::ALL`.
    invalidate: [bool; 5],
    write_back: bool,
}

/// A RELEASE_MEM, which holds nothing up until a packet waits for it.
struct Release {
    /// Of what it writes.
    address: Option<u64>,
    /// On the graphics ring from GFX11 on, an ACQUIRE_MEM can wait for it ("pixel wait sync").
    is_counted: bool,
    dispatch: u32,
    actions: CacheActions,
}

pub struct Processor<'a, 'c> {
    gpu: &'a mut Gpu,
    memory: Memory<'a>,
    timer: &'a mut JobTimer<'c>,
    registers: Registers,
    is_graphics: bool,
    releases: Vec<Release>,
    /// Whether the last packet was a `ZPASS_DONE`.
    follows_zpass: bool,
}

impl<'a, 'c> Processor<'a, 'c> {
    pub fn new(
        gpu: &'a mut Gpu,
        memory: Memory<'a>,
        timer: &'a mut JobTimer<'c>,
        is_graphics: bool,
    ) -> Self {
        let registers = Registers::new(gpu.chip.generation);
        Processor {
            gpu,
            memory,
            timer,
            registers,
            is_graphics,
            releases: Vec::new(),
            follows_zpass: false,
        }
    }

    pub fn run(mut self, commands: &[IndirectBuffer]) -> Checked<Memory<'a>> {
        if !self.is_graphics && self.gpu.chip.compute_rings_hang() {
            return Err("this chip's compute rings can hang".into());
        }
        if commands[0].syncs_memory {
            self.apply(&CacheActions { invalidate: [true; 5], write_back: true });
        }
        if self.gpu.chip.generation >= Generation::Gfx10 {
            // The command processor invalidates all but L2 as it starts a submission's buffer.
            let invalidate = Cache::ALL.map(|cache| cache != Cache::L2);
            self.apply(&CacheActions { invalidate, write_back: false });
        }
        for buffer in commands {
            let mut next = Some((buffer.address, buffer.words));
            while let Some((address, count)) = next {
                next = self.run_buffer(address, count)?;
            }
        }
        Ok(self.memory)
    }

    /// Gives the buffer that this one chains to.
    fn run_buffer(&mut self, address: u64, count: u32) -> Checked<Option<(u64, u32)>> {
        if count >= 1 << 20 {
            return Err(format!("an indirect buffer of {count} words is too long"));
        }
        let words = self.memory.read_words(address, count as usize, FETCH);
        let words = words.map_err(|violation| format!("fetching packets: {violation}"))?;
        let mut at = 0;
        while let Some(&header) = words.get(at) {
            let (opcode, length) =
                (field(header, 8, 8), (field(header, 16, 14) as usize + 1) % 0x4000);
            let locate =
                |violation: &str| format!("packet {header:#010x} at word {at}: {violation}");
            if header >> 30 != 3 || bit(header, 0) {
                return Err(locate("unknown packet: not of type 3, or predicated"));
            }
            let body =
                words.get(at + 1..at + 1 + length).ok_or_else(|| locate("runs past the end"))?;
            if SETTINGS.trace_packets && opcode != NOP {
                eprintln!("amdgpu-sim: packet {opcode:#04x} {body:x?}");
            }
            if let (INDIRECT_BUFFER, &[low, high, control]) = (opcode, body) {
                return match bit(control, 20) && bit(control, 23) {
                    true => Ok(Some((join(low, high), field(control, 0, 20)))),
                    false => Err(locate("an indirect buffer can only chain, with the VALID bit")),
                };
            }
            self.timer.packet()?;
            self.run_packet(header, body).map_err(|violation| locate(&violation))?;
            at += 1 + length;
        }
        Ok(None)
    }

    fn run_packet(&mut self, header: u32, body: &[u32]) -> Checked {
        let generation = self.gpu.chip.generation;
        let [is_gfx8, is_gfx9, is_gfx12] =
            [Generation::Gfx8, Generation::Gfx9, Generation::Gfx12].map(|each| generation == each);
        let is_gcn = is_gfx8 || is_gfx9;
        let follows_zpass = std::mem::take(&mut self.follows_zpass);
        match (field(header, 8, 8), body) {
            (NOP, _) => Ok(()),
            (SET_SH_REG | SET_SH_REG_INDEX, [offset, values @ ..]) => {
                self.set(0xb000, *offset, values)
            }
            (SET_SH_REG_PAIRS, _) if is_gfx12 => self.set_pairs(0xb000, body),
            (SET_UCONFIG_REG_PAIRS, _) if is_gfx12 => self.set_pairs(0x30000, body),
            (SET_UCONFIG_REG, [offset, values @ ..]) => self.set(0x30000, *offset, values),
            (DISPATCH_DIRECT, _) if !bit(header, 1) => {
                Err("the compute shader type bit is not set".into())
            }
            (DISPATCH_DIRECT, &[x, y, z, initiator]) => self.dispatch([x, y, z], initiator),
            (EVENT_WRITE, &[event, low, high])
                if is_gfx9 && self.is_graphics && field(event, 0, 6) == ZPASS_DONE =>
            {
                self.dump_occlusion_counters(join(low, high))
            }
            (EVENT_WRITE, [event, ..]) => self.event(*event),
            (SURFACE_SYNC, &[control, size, base, _]) if is_gfx8 && self.is_graphics => {
                self.acquire(&coherency_actions(control), base == 0 && size == !0)
            }
            (ACQUIRE_MEM, &[control, size, size_high, base, base_high, _]) if is_gcn => {
                let whole = join(base, base_high) == 0 && size == !0 && size_high != 0;
                self.acquire(&coherency_actions(control), whole)
            }
            (ACQUIRE_MEM, &[counter, _, _, _, _, waits, control]) if !is_gcn => {
                if bit(waits, 31) {
                    self.wait_for_counter(counter)?;
                }
                let [instruction, scalar, vector, gl1, l2] =
                    [0, 7, 8, 9, 14].map(|i| bit(control, i));
                // GFX12 has no GL1.
                let invalidate = [instruction, scalar, vector, gl1 || is_gfx12, l2];
                let whole = field(control, 1, 3) == 0 && field(control, 11, 2) == 0;
                self.acquire(&CacheActions { invalidate, write_back: bit(control, 15) }, whole)
            }
            (RELEASE_MEM, _) if is_gfx9 && self.is_graphics && !follows_zpass => {
                Err("GFX9's graphics ring hangs unless a ZPASS_DONE comes just before".into())
            }
            (RELEASE_MEM, &[event, select, low, high, data_low, data_high, ref unused @ ..])
                if unused.len() == usize::from(!is_gfx8) =>
            {
                self.release(event, select, join(low, high), join(data_low, data_high))
            }
            (EVENT_WRITE_EOP, &[event, low, high, data_low, data_high])
                if is_gfx8 && self.is_graphics =>
            {
                self.release(event, high, join(low, high & 0xffff), join(data_low, data_high))
            }
            (WAIT_REG_MEM, &[control, low, high, reference, mask, _])
                if field(control, 4, 4) == 1 =>
            {
                self.wait(field(control, 0, 3), join(low, high), reference, mask)
            }
            (WRITE_DATA, &[control, low, high, ref data @ ..]) => {
                self.write_data(control, join(low, high), data)
            }
            (COPY_DATA, &[control, from_low, from_high, low, high]) => {
                self.copy_data(control, join(from_low, from_high), join(low, high))
            }
            (DMA_DATA, &[control, from_low, from_high, low, high, command]) => {
                self.dma(control, join(from_low, from_high), join(low, high), command)
            }
            (opcode, _) if self.is_graphics && GRAPHICS_STATE.contains(&opcode) => Ok(()),
            (opcode, _) => {
                Err(format!("unknown packet: opcode {opcode:#04x} with {} words", body.len()))
            }
        }
    }

    fn set(&mut self, base: u32, offset: u32, values: &[u32]) -> Checked {
        for (address, &value) in (base + 4 * field(offset, 0, 16)..).step_by(4).zip(values) {
            let result = self.registers.set(address, value);
            if !self.is_graphics {
                result?;
            }
        }
        Ok(())
    }

    fn set_pairs(&mut self, base: u32, words: &[u32]) -> Checked {
        let (pairs, []) = words.as_chunks() else { return Err("a register has no value".into()) };
        pairs.iter().try_for_each(|&[offset, value]| self.set(base, offset, &[value]))
    }

    fn dispatch(&mut self, size: [u32; 3], initiator: u32) -> Checked {
        statistics::add("dispatches", 1);
        dispatch::dump(&self.registers, size, initiator);
        let launch = dispatch::launch(self.gpu.chip, &self.registers, size, initiator)?;
        self.begin(Engine::Shader, &[Route::Instruction, Route::Scalar, Route::Vector, Route::L2])?;
        if SETTINGS.skip_shaders {
            return shader::skip(&launch, self.timer);
        }
        shader::run(&launch, &mut self.gpu.programs, &mut self.memory, self.timer)
    }

    fn begin(&mut self, engine: Engine, routes: &[Route]) -> Checked {
        self.memory.hazards.begin(engine, if SETTINGS.skip_hazards { &[] } else { routes })
    }

    fn event(&mut self, event: u32) -> Checked {
        match (field(event, 0, 6), field(event, 8, 4)) {
            (CS_PARTIAL_FLUSH, 4) => {
                statistics::add("shader_waits", 1);
                self.memory.hazards.wait(Engine::Shader);
            }
            (PIPELINESTAT_START | PIPELINESTAT_STOP, 0) => {}
            _ if self.is_graphics => {}
            _ => return Err(format!("unknown event {event:#x}")),
        }
        Ok(())
    }

    /// Each render backend writes its count, with a bit that marks it valid. Nothing is ever drawn.
    fn dump_occlusion_counters(&mut self, address: u64) -> Checked {
        check_alignment(address, 8)?;
        self.follows_zpass = true;
        (0..u64::from(self.gpu.chip.render_backends)).try_for_each(|index| {
            self.memory.write_words(address + 16 * index, &[0, 1 << 31], SIGNAL)
        })
    }

    fn acquire(&mut self, actions: &CacheActions, whole: bool) -> Checked {
        if !whole {
            return Err("cache operations on a range are not simulated".into());
        }
        statistics::add("cache_operations", 1);
        self.apply(actions);
        Ok(())
    }

    fn apply(&mut self, actions: &CacheActions) {
        for (cache, _) in Cache::ALL.into_iter().zip(actions.invalidate).filter(|entry| entry.1) {
            self.memory.hazards.invalidate(cache);
        }
        if actions.write_back {
            self.memory.hazards.write_back();
        }
    }

    fn release(&mut self, event: u32, select: u32, address: u64, data: u64) -> Checked {
        match (field(event, 0, 6), field(event, 8, 4)) {
            (CACHE_FLUSH_AND_INV_TS | BOTTOM_OF_PIPE_TS, 5) | (CS_DONE, 6) => {}
            _ if self.is_graphics => {}
            _ => return Err(format!("unknown end-of-pipe event {event:#x}")),
        }
        let written = match select >> 29 {
            0 => None,
            1 => Some((data, 4)),
            2 => Some((data, 8)),
            3 => Some((self.timer.clock.ticks(), 8)),
            other => return Err(format!("unknown DATA_SEL {other}")),
        };
        if let Some((value, size)) = written {
            check_alignment(address, size)?;
            self.memory.transfer(address, &mut value.to_le_bytes()[..size], SIGNAL)?;
        }
        let on = |index| bit(event, index);
        let (invalidate, write_back) = match self.gpu.chip.generation {
            Generation::Gfx8 | Generation::Gfx9 => ([false, false, on(16), true, on(17)], on(15)),
            Generation::Gfx10 => ([false, false, on(14), on(15), on(20)], on(21)),
            Generation::Gfx11 => ([false, on(30), on(14), on(15), on(20)], on(21)),
            Generation::Gfx12 => ([false, on(30), on(14), true, on(20)], on(21)),
        };
        let (dispatch, actions) =
            (self.memory.hazards.last_dispatch(), CacheActions { invalidate, write_back });
        let address = written.map(|_| address);
        self.releases.push(Release { address, is_counted: on(31), dispatch, actions });
        Ok(())
    }

    fn wait(&mut self, function: u32, address: u64, reference: u32, mask: u32) -> Checked {
        let start = Instant::now();
        loop {
            let order = (self.memory.read_words(address, 1, FETCH)?[0] & mask).cmp(&reference);
            let holds = [
                true,
                order.is_lt(),
                order.is_le(),
                order.is_eq(),
                order.is_ne(),
                order.is_ge(),
                order.is_gt(),
            ];
            if *holds.get(function as usize).ok_or("unknown comparison")? {
                break;
            }
            if start.elapsed() > HANG_TIME {
                return Err(format!("the GPU hangs waiting on {address:#x}"));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.finish_releases(|release| release.address == Some(address));
        Ok(())
    }

    fn wait_for_counter(&mut self, counter: u32) -> Checked {
        if self.gpu.chip.generation < Generation::Gfx11 || !self.is_graphics {
            return Err("only the graphics ring of GFX11 and later can wait for a counter".into());
        }
        // Stages 4 and 5 are the command processor's. Counter 0 is that of end-of-pipe events.
        match (field(counter, 11, 3), field(counter, 14, 2), field(counter, 18, 6)) {
            (4 | 5, 0, 0) => self.finish_releases(|release| release.is_counted),
            _ => return Err(format!("the wait {counter:#x} for a counter is not simulated")),
        }
        Ok(())
    }

    /// The last that is awaited, and all before it.
    fn finish_releases(&mut self, is_awaited: impl Fn(&Release) -> bool) {
        let count = self.releases.iter().rposition(is_awaited).map_or(0, |last| last + 1);
        for release in self.releases.drain(..count).collect::<Vec<_>>() {
            self.memory.hazards.wait_for_dispatch(release.dispatch);
            self.apply(&release.actions);
        }
    }

    /// The way that a packet takes when it asks for L2. On GFX12 it passes that cache by.
    fn route(&self) -> Route {
        if self.gpu.chip.generation == Generation::Gfx12 { Route::Uncached } else { Route::L2 }
    }

    /// WRITE_DATA and COPY_DATA have their destination and write confirmation in the same bits.
    fn write_data(&mut self, control: u32, address: u64, data: &[u32]) -> Checked {
        if !matches!(field(control, 8, 4), 2 | 5) {
            return Err("only writes to memory are simulated".into());
        }
        check_alignment(address, 4)?;
        let engine = if self.route() == Route::L2 { Engine::Packet } else { Engine::UncachedDma };
        self.begin(engine, &[])?;
        self.memory.write_words(address, data, Access::Write)?;
        if bit(control, 20) {
            self.memory.hazards.wait(engine);
        }
        Ok(())
    }

    fn copy_data(&mut self, control: u32, source: u64, destination: u64) -> Checked {
        let count = 1 + field(control, 16, 1) as usize;
        let words = |value: u64| [value as u32, (value >> 32) as u32][..count].to_vec();
        let data = match field(control, 0, 4) {
            1 | 2 => {
                self.begin(Engine::Packet, &[self.route()])?;
                self.memory.read_words(source, count, Access::Read(self.route()))?
            }
            5 => words(source),
            9 => words(self.timer.clock.ticks()),
            other => return Err(format!("unknown SRC_SEL {other}")),
        };
        check_alignment(destination, 4 * count)?;
        self.write_data(control, destination, &data)
    }

    fn dma(&mut self, control: u32, source: u64, destination: u64, command: u32) -> Checked {
        const NOWHERE: u32 = 2;
        let (from, to) = (field(control, 29, 2), field(control, 20, 2));
        let is_gfx8 = self.gpu.chip.generation == Generation::Gfx8;
        let (size_bits, unconfirmed_bit) = if is_gfx8 { (21, 21) } else { (26, 31) };
        let size = field(command, 0, size_bits) as usize;
        if is_gfx8 && field(command, 22, 4) != 0 {
            return Err("a DMA of GFX8 counts bytes in 21 bits, and swaps are not simulated".into());
        }
        if from == 1 || to == 1 || field(command, 26, 4) != 0 {
            return Err("DMA with the GDS, registers or a fixed address is not simulated".into());
        }
        if bit(command, 30) {
            self.memory.hazards.wait_for_dma();
        }
        // GFX8 prefetches by copying memory onto itself.
        if size > 0 && (to == NOWHERE || (is_gfx8 && from == 3 && source == destination)) {
            // A prefetch can still fault.
            self.memory.read_words(source, size / 4, FETCH)?;
        } else if size > 0 {
            let route = [Some(Route::Uncached), None, None, Some(self.route())][from as usize];
            let is_cached = to != 0 && self.route() == Route::L2;
            self.begin(
                if is_cached { Engine::Dma } else { Engine::UncachedDma },
                route.as_slice(),
            )?;
            self.timer.dma(size)?;
            if route.is_none() {
                check_alignment(destination | size as u64, 4)?;
            }
            self.memory.dma(route, source, destination, size)?;
        }
        // A compute ring waits for each DMA, and ignores CP_SYNC.
        if (bit(control, 31) || !self.is_graphics) && !bit(command, unconfirmed_bit) {
            self.memory.hazards.wait_for_dma();
        }
        Ok(())
    }
}

fn check_alignment(value: u64, alignment: usize) -> Checked {
    match value.is_multiple_of(alignment as u64) {
        true => Ok(()),
        false => Err(format!("an address or size is not a multiple of {alignment}")),
    }
}

/// What `CP_COHER_CNTL` asks for.
fn coherency_actions(control: u32) -> CacheActions {
    let [instruction, scalar, vector, l2] = [29, 27, 22, 23].map(|i| bit(control, i));
    CacheActions {
        invalidate: [instruction, scalar, vector, true, l2],
        write_back: bit(control, 18),
    }
}
