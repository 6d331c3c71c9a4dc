//! The cards that can be simulated.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
}

pub struct Chip {
    pub name: &'static str,
    pub generation: Generation,
    /// The graphics block's major, minor and revision numbers, a byte each.
    pub ip_version: u32,
    pub device_id: u32,
    pub pci_revision: u32,
    pub family: u32,
    pub external_revision: u32,
    pub is_apu: bool,
    pub shader_engines: u32,
    pub arrays_per_engine: u32,
    pub units_per_array: u32,
    pub render_backends: u32,
    pub l2_blocks: u32,
    pub engine_mhz: u64,
    pub memory_mhz: u64,
    pub counter_khz: u32,
    pub vram_size: u64,
    pub vram_type: u32,
    pub vram_width: u32,
    pub address_config: u32,
}

impl Chip {
    pub fn named(name: &str) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.name == name)
    }

    /// The cards have no resizable BAR.
    pub fn visible_vram_size(&self) -> u64 {
        if self.is_apu { self.vram_size } else { self.vram_size.min(256 << 20) }
    }
}

/// Half the memory of a host with 16 GiB, as Linux chooses.
pub const GTT_SIZE: u64 = 8 << 30;

/// Radeon RX Vega 64.
const VEGA10: Chip = Chip {
    name: "gfx900",
    generation: Generation::Gfx9,
    ip_version: 0x09_00_01,
    device_id: 0x687f,
    pci_revision: 0xc1,
    family: 141,
    external_revision: 0x01,
    is_apu: false,
    shader_engines: 4,
    arrays_per_engine: 1,
    units_per_array: 16,
    render_backends: 16,
    l2_blocks: 16,
    engine_mhz: 1630,
    memory_mhz: 945,
    counter_khz: 27_000,
    vram_size: 8176 << 20,
    vram_type: 6,
    vram_width: 2048,
    address_config: 0x2a11_4042,
};

/// Radeon RX 6900 XT.
const NAVI21: Chip = Chip {
    name: "gfx1030",
    generation: Generation::Gfx10,
    ip_version: 0x0a_03_00,
    device_id: 0x73bf,
    pci_revision: 0xc0,
    family: 143,
    external_revision: 0x29,
    arrays_per_engine: 2,
    units_per_array: 10,
    engine_mhz: 2660,
    memory_mhz: 1000,
    counter_khz: 100_000,
    vram_size: 16368 << 20,
    vram_type: 9,
    vram_width: 256,
    address_config: 0x444,
    ..VEGA10
};

pub static CHIPS: [Chip; 5] = [
    VEGA10,
    // Ryzen 7 4800U.
    Chip {
        name: "gfx90c",
        ip_version: 0x09_03_00,
        device_id: 0x1636,
        pci_revision: 0xc1,
        family: 142,
        external_revision: 0x91,
        is_apu: true,
        shader_engines: 1,
        units_per_array: 8,
        render_backends: 2,
        l2_blocks: 4,
        engine_mhz: 1750,
        memory_mhz: 1467,
        counter_khz: 25_000,
        vram_size: 1 << 30,
        vram_type: 8,
        vram_width: 128,
        address_config: 0x2400_0042,
        ..VEGA10
    },
    // Radeon VII.
    Chip {
        name: "gfx906",
        ip_version: 0x09_04_00,
        device_id: 0x66af,
        external_revision: 0x29,
        units_per_array: 15,
        engine_mhz: 1801,
        memory_mhz: 1000,
        counter_khz: 25_000,
        vram_size: 16368 << 20,
        vram_width: 4096,
        ..VEGA10
    },
    NAVI21,
    // Radeon RX 7900 XTX.
    Chip {
        name: "gfx1100",
        generation: Generation::Gfx11,
        ip_version: 0x0b_00_00,
        device_id: 0x744c,
        pci_revision: 0xc8,
        family: 145,
        external_revision: 0x01,
        shader_engines: 6,
        units_per_array: 8,
        render_backends: 24,
        l2_blocks: 24,
        engine_mhz: 2304,
        memory_mhz: 1249,
        vram_size: 24560 << 20,
        vram_width: 384,
        address_config: 0x545,
        ..NAVI21
    },
];
