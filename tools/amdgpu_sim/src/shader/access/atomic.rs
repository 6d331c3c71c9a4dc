//! Atomic operations.

use super::address::{Addressing, Space};
use super::transfer::local_bytes;
use crate::shader::Group;
use crate::shader::wave::{Wave, lanes};
use crate::{Checked, join};

/// From the old value and the two operands to the new value. Integers of 32 bits come
/// sign-extended, which keeps their unsigned order too.
type Change = fn(u64, u64, u64) -> u64;

fn floats(old: u64, operand: u64, function: fn(f32, f32) -> f32) -> u64 {
    function(f32::from_bits(old as u32), f32::from_bits(operand as u32)).to_bits().into()
}

/// `kind` is the type at the end of the name, if there is one.
pub fn change(name: &str, kind: &str) -> Option<Change> {
    Some(match (name, kind) {
        ("add", "f32") => |old, a, _| floats(old, a, |x, y| x + y),
        ("min", "f32") | ("fmin", "") => |old, a, _| floats(old, a, f32::min),
        ("max", "f32") | ("fmax", "") => |old, a, _| floats(old, a, f32::max),
        ("min", "f64") | ("fmin", "x2") => {
            |old, a, _| f64::from_bits(old).min(f64::from_bits(a)).to_bits()
        }
        ("max", "f64") | ("fmax", "x2") => {
            |old, a, _| f64::from_bits(old).max(f64::from_bits(a)).to_bits()
        }
        (_, "f32" | "f64") => return None,
        ("swap" | "wrxchg" | "storexchg", _) => |_, a, _| a,
        ("cmpswap" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
        ("cmpst", _) => |old, expected, new| if old == expected { new } else { old },
        ("add", _) => |old, a, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _| old.wrapping_sub(a),
        ("and", _) => |old, a, _| old & a,
        ("or", _) => |old, a, _| old | a,
        ("xor", _) => |old, a, _| old ^ a,
        ("inc", _) => |old, a, _| if old >= a { 0 } else { old + 1 },
        ("dec", _) => |old, a, _| if old == 0 || old > a { a } else { old - 1 },
        ("smin", _) | ("min", "i32" | "i64") => |old, a, _| (old as i64).min(a as i64) as u64,
        ("smax", _) | ("max", "i32" | "i64") => |old, a, _| (old as i64).max(a as i64) as u64,
        ("umin" | "min", _) => |old, a, _| old.min(a),
        ("umax" | "max", _) => |old, a, _| old.max(a),
        _ => return None,
    })
}

pub struct Atomic {
    pub addressing: Addressing,
    pub immediate: i64,
    pub change: Change,
    pub words: usize,
    pub operands: [usize; 2],
    pub result: Option<usize>,
}

impl Atomic {
    pub fn run(&self, wave: &mut Wave, group: &mut Group) -> Checked {
        let (offsets, size) = (self.addressing.offsets(wave, self.immediate), 4 * self.words);
        let extend = |value: u64| if size == 4 { value as i32 as u64 } else { value };
        for lane in lanes(wave.exec()) {
            let [a, b] = self
                .operands
                .map(|row| extend(join(wave.rows[row][lane], wave.rows[row + 1][lane])));
            let change = |old| (self.change)(extend(old), a, b);
            let old = match self.addressing.locate(wave, group.launch, lane, offsets[lane])? {
                (Space::Global, address) => group.memory.update(address, size, change)?,
                (Space::Local, address) if address.is_multiple_of(size as u64) => {
                    let bytes = local_bytes(&mut group.lds, address, size)?;
                    let old = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                    bytes.copy_from_slice(&change(old).to_le_bytes()[..size]);
                    old
                }
                (Space::Nowhere, _) => 0,
                _ => return Err("an atomic operation is misaligned or on scratch".into()),
            };
            if let Some(result) = self.result {
                (0..self.words)
                    .for_each(|word| wave.rows[result + word][lane] = (old >> (32 * word)) as u32);
            }
        }
        Ok(())
    }
}
