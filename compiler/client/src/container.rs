//! Program binaries, as applications store them. docs/compiler.md has the layout,
//! which every later release must still read.

use std::io::ErrorKind;

use bytemuck::{Pod, Zeroable};
use trefoil_util::heap;

use crate::{Binary, BinaryKind, CodeOptions, Error, checksum, encoding};

const MAGIC: [u8; 8] = *b"TREFOIL\0";
const VERSION: u32 = 1;
/// In the order of their numbers in the header.
const KINDS: [BinaryKind; 3] = [BinaryKind::Object, BinaryKind::Library, BinaryKind::Executable];

/// Followed by the IR, the native part and the checksum.
#[repr(C, packed)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    magic: [u8; 8],
    version: u32,
    kind: u32,
    options: u32,
    ir_size: u64,
    /// Only who has the same key may read the native part.
    native_key: [u8; blake3::OUT_LEN],
}

const _: () = assert!(size_of::<Header>() == 60 && cfg!(target_endian = "little"));

pub fn store(binary: &Binary, native_key: &blake3::Hash) -> Result<Vec<u8>, Error> {
    let header = Header {
        magic: MAGIC,
        version: VERSION,
        kind: KINDS.iter().take_while(|&&kind| kind != binary.kind).count() as u32,
        options: (binary.options - CodeOptions::CHECKS).bits(),
        ir_size: binary.ir.len() as u64,
        native_key: *native_key.as_bytes(),
    };
    let head = [bytemuck::bytes_of(&header), &binary.ir];
    Ok(checksum::seal(encoding::encode(&head, &binary.executable)?)?)
}

pub fn load(bytes: &[u8], native_key: &blake3::Hash) -> Result<Binary, Error> {
    let invalid = |cause: &str| Error::InvalidBinary(format!("the program binary {cause}"));
    let damaged = || invalid("is cut short or damaged");
    if !bytes.starts_with(&MAGIC) {
        return Err(invalid("was not made by Trefoil"));
    }
    let bytes = checksum::open(bytes).ok_or_else(damaged)?;
    let (header, rest) = bytes.split_at_checked(size_of::<Header>()).ok_or_else(damaged)?;
    let Header { version, kind, options, ir_size, native_key: stored_key, .. } =
        bytemuck::pod_read_unaligned(header);
    if version != VERSION {
        return Err(invalid(&format!("has format {version}, and this release reads {VERSION}")));
    }
    let (ir, native) = rest.split_at_checked(ir_size as usize).ok_or_else(damaged)?;
    Ok(Binary {
        kind: *KINDS.get(kind as usize).ok_or_else(damaged)?,
        ir: heap::copy(ir)?,
        options: CodeOptions::from_bits_truncate(options) - CodeOptions::CHECKS,
        executable: if *native_key == stored_key {
            encoding::decode(native).map_err(|cause| match cause.kind() {
                ErrorKind::OutOfMemory => Error::OutOfMemory,
                _ => damaged(),
            })?
        } else {
            None
        },
    })
}
