//! `printf` records. Those that C could print must come out as the C library prints them.

use std::ffi::CString;
use std::io::Cursor;

use fastrand::Rng;

use crate::Fuzzer;
use crate::mutate::{self, pick};

/// Rendering stops at this many bytes, as a few digits of a width can ask for gigabytes.
const LONGEST: usize = 1 << 16;

pub struct Records;

struct Call {
    format: String,
    specifier: u8,
    bits: u64,
}

impl Call {
    /// `extra` goes where a vector's size belongs.
    fn new(extra: &str, random: &mut Rng) -> Self {
        let specifier = *pick(b"diouxXfFeEgGaA", random);
        // The C library drops the zeros of a "%#g" that rounds up to a power of ten.
        let flags = if b"gG".contains(&specifier) { "-+ 0" } else { "-+ 0#" };
        let mut format = String::from("%");
        format.extend(flags.chars().filter(|_| random.u32(..4) == 0));
        for start in ["", "."] {
            if random.bool() {
                format += &format!("{start}{}", random.u32(..1000) >> random.u32(3..10));
            }
        }
        let mut call = Self { format: format + extra, specifier, bits: mutate::number(random) };
        if call.is_integer() {
            call.format += *pick(&["", "hh", "h", "l"], random);
        } else if random.bool() {
            call.bits =
                (f64::from(random.i16(..)) / *pick(&[1.0, 8.0, 1e3, 1e7], random)).to_bits();
        } else if f64::from_bits(call.bits).is_nan() {
            // OpenCL C shows no NaN's sign.
            call.bits = f64::NAN.to_bits();
        }
        call.format.push(specifier.into());
        call
    }

    fn is_integer(&self) -> bool {
        b"diouxX".contains(&self.specifier)
    }

    fn by_the_c_library(&self) -> Vec<u8> {
        let (format, mut text) = (CString::new(&*self.format).expect("no NUL"), vec![0u8; 1024]);
        let (start, room) = (text.as_mut_ptr().cast(), text.len());
        // SAFETY: the format takes one number of that kind, and the room is the buffer's.
        let length = unsafe {
            match self.is_integer() {
                true => libc::snprintf(start, room, format.as_ptr(), self.bits),
                false => libc::snprintf(start, room, format.as_ptr(), f64::from_bits(self.bits)),
            }
        };
        text.truncate(length as usize);
        text
    }
}

fn render(records: &[u8]) -> Vec<u8> {
    let mut text = Cursor::new([0; LONGEST]);
    let ended = trefoil_compiler::printf::render(records, &mut text);
    assert!(ended.is_ok() || text.position() == LONGEST as u64);
    text.get_ref()[..text.position() as usize].to_vec()
}

fn record(items: [&[u8]; 2]) -> Vec<u8> {
    let mut bytes = vec![0; 4];
    for item in items {
        bytes.extend((item.len() as u32).to_le_bytes().iter().chain(item));
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    let size = bytes.len() as u32;
    bytes[..4].copy_from_slice(&size.to_le_bytes());
    bytes
}

impl Fuzzer for Records {
    fn input(&self, random: &mut Rng) -> Vec<u8> {
        let mut records = Vec::new();
        for _ in 0..mutate::few(random) {
            let extras =
                ["", "v2hl", "v3", "v16h", "v0", "99999999999999999999", "s", "c", "p", "%", "*"];
            let mut format = Call::new(pick::<&str>(&extras, random), random).format.into_bytes();
            if random.bool() {
                mutate::bytes(&mut format, 0..usize::MAX, random);
            }
            let length = *pick(&[0, 1, 2, 4, 8, 12, 32, 128], random);
            let argument: Vec<_> = (0..length).map(|_| random.u8(..)).collect();
            records.extend(record([&format, &argument]));
        }
        if random.bool() {
            mutate::bytes(&mut records, 0..usize::MAX, random);
        }
        records
    }

    fn check(&self, records: &[u8], random: &mut Rng) -> bool {
        let call = Call::new("", random);
        let ours = render(&record([call.format.as_bytes(), &call.bits.to_le_bytes()]));
        let [ours, theirs] = [ours, call.by_the_c_library()].map(String::from_utf8);
        assert_eq!(ours, theirs, "{} of {:#x}", call.format, call.bits);

        !render(records).is_empty()
    }
}
