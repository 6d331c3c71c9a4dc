//! Links an object file into a flat image. That is all the linking there is to do, and
//! starting a linker would take longer than compiling a small kernel.

use std::collections::HashMap;

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionFlags, elf,
};
use trefoil_compiler::native::{Image, PAGE_SIZE, Relocation};

/// `jmp *0(%rip)`, which is followed by the address to jump to.
const X86_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

const R_AMDGPU_ABS64: elf::RelocationType = elf::RelocationType(3);
const R_AMDGPU_REL64: elf::RelocationType = elf::RelocationType(5);
const R_AMDGPU_REL32_LO: elf::RelocationType = elf::RelocationType(10);
const R_AMDGPU_REL32_HI: elf::RelocationType = elf::RelocationType(11);

pub struct Linked {
    pub image: Image,
    /// Offsets in the image.
    pub symbols: HashMap<String, usize>,
}

pub fn link(object: &[u8]) -> Result<Linked, String> {
    try_link(object).map_err(|cause| format!("internal error: linking: {cause}"))
}

fn try_link(object: &[u8]) -> Result<Linked, Box<dyn std::error::Error>> {
    let file = ElfFile64::<LittleEndian>::parse(object)?;
    let machine = file.elf_header().e_machine.get(LittleEndian);
    let mut image = Image::default();
    let mut starts = HashMap::new();
    let mut place_sections = |image: &mut Image, writable: bool| -> object::Result<()> {
        for section in file.sections() {
            let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
            if sh_flags.contains(elf::SHF_ALLOC) && sh_flags.contains(elf::SHF_WRITE) == writable {
                let start = image.size.next_multiple_of(section.align().max(1) as usize);
                if !section.data()?.is_empty() {
                    image.bytes.resize(start, 0);
                    image.bytes.extend(section.data()?);
                }
                image.size = start + section.size() as usize;
                starts.insert(section.index(), start);
            }
        }
        Ok(())
    };

    let mut addresses = HashMap::new();
    for import in file.symbols().filter(ObjectSymbol::is_undefined) {
        addresses.insert(import.index(), image.size);
        image.bytes.extend(X86_JUMP);
        image
            .relocations
            .push(Relocation { offset: image.bytes.len(), import: Some(import.name()?.into()) });
        image.bytes.extend(0u64.to_le_bytes());
        image.size = image.bytes.len();
    }
    place_sections(&mut image, false)?;
    image.size = image.size.next_multiple_of(PAGE_SIZE);
    image.writable_start = image.size;
    place_sections(&mut image, true)?;

    let mut symbols = HashMap::new();
    for symbol in file.symbols() {
        if let Some(start) = symbol.section_index().and_then(|section| starts.get(&section)) {
            addresses.insert(symbol.index(), start + symbol.address() as usize);
            symbols.insert(symbol.name()?.into(), start + symbol.address() as usize);
        }
    }

    for section in file.sections() {
        let Some(start) = starts.get(&section.index()) else { continue };
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err("a relocation has no symbol".into());
            };
            let offset = start + offset as usize;
            let target = *addresses.get(&symbol).ok_or("a symbol lies outside the image")? as i64
                + relocation.addend();
            let distance = target - offset as i64;
            let mut patch =
                |bytes: &[u8]| image.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
            match (machine, r_type) {
                (elf::EM_X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => {
                    patch(&i32::try_from(distance)?.to_le_bytes())
                }
                (elf::EM_X86_64, elf::R_X86_64_64) | (elf::EM_AMDGPU, R_AMDGPU_ABS64) => {
                    patch(&target.to_le_bytes());
                    image.relocations.push(Relocation { offset, import: None });
                }
                (elf::EM_AMDGPU, R_AMDGPU_REL64) => patch(&distance.to_le_bytes()),
                (elf::EM_AMDGPU, R_AMDGPU_REL32_LO) => patch(&distance.to_le_bytes()[..4]),
                (elf::EM_AMDGPU, R_AMDGPU_REL32_HI) => patch(&distance.to_le_bytes()[4..]),
                (_, other) => {
                    return Err(format!("relocations of type {other:?} are not known").into());
                }
            }
        }
    }
    Ok(Linked { image, symbols })
}
