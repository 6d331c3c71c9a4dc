//! Scalar arithmetic and control flow.

use super::decode::Operation;
use super::syntax::{Operand, Syntax, Value, inside};
use super::wave::{
    DISCARD, EXEC, FLAT_SCRATCH, M0, MODE, PRIVATE_APERTURE, SHARED_APERTURE, State, VCC, Wave,
};
use crate::field;

/// A value that is the same for all lanes.
#[derive(Clone, Copy)]
pub enum Scalar {
    Word(u8),
    Pair(u8),
    Constant(u64),
}

impl Scalar {
    pub fn new(operand: &Operand, wide: bool, signed: bool) -> Option<Self> {
        Some(match operand.value {
            Value::Scalar { first: DISCARD, .. } => Scalar::Constant(0),
            Value::Scalar { first, count: 1 } => Scalar::Word(first),
            Value::Scalar { first, .. } => Scalar::Pair(first),
            Value::Integer(value) if wide => Scalar::Constant(value as u64),
            Value::Integer(value) => Scalar::Constant((value as u32).into()),
            Value::Float(value) if wide => Scalar::Constant(value.to_bits()),
            Value::Float(value) => Scalar::Constant((value as f32).to_bits().into()),
            Value::Literal(value) if wide && signed => Scalar::Constant(value as i32 as u64),
            Value::Literal(value) => Scalar::Constant(value.into()),
            _ => return None,
        })
    }

    pub fn word(operand: &Operand) -> Option<Self> {
        Self::new(operand, false, false)
    }

    #[inline]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Scalar::Word(register) => wave.get(register).into(),
            Scalar::Pair(first) => wave.pair(first),
            Scalar::Constant(value) => value,
        }
    }
}

#[derive(Clone, Copy)]
struct Destination {
    register: u8,
    wide: bool,
}

impl Destination {
    fn new(operand: &Operand) -> Option<Self> {
        Some(Destination { register: operand.scalar()?, wide: operand.is_wide() })
    }

    /// Gives what was written.
    #[inline]
    fn write(self, wave: &mut Wave, value: u64) -> u64 {
        if self.wide {
            wave.set_pair(self.register, value);
            value
        } else {
            wave.set(self.register, value as u32);
            value & 0xffff_ffff
        }
    }
}

/// Sources come zero-extended, and results are cut to size.
enum Function {
    KeepsScc(fn(u64, u64) -> u64),
    SccIfNonZero(fn(u64, u64) -> u64),
    WithScc(fn(u64, u64, bool) -> (u64, bool)),
}

fn signed(word: u64) -> i64 {
    (word as i32).into()
}

fn carry(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn overflow(sum: i64) -> (u64, bool) {
    (sum as u64, i32::try_from(sum).is_err())
}

fn choose(first: bool, a: u64, b: u64) -> (u64, bool) {
    (if first { a } else { b }, first)
}

/// `control` has the offset in its low half and the width in its high one.
fn extract(value: u64, control: u64, offset_mask: u64, signed: bool) -> u64 {
    let (offset, spare) = (control & offset_mask, 64 - (control >> 16 & 0x7f).min(64));
    match (spare, signed) {
        (64, _) => 0,
        (_, true) => (value as i64 >> offset << spare >> spare) as u64,
        (_, false) => value >> offset << spare >> spare,
    }
}

/// What the instructions that look for a bit give.
fn position(value: u64, position: u32) -> u64 {
    if value == 0 { !0 } else { position.into() }
}

fn logic(name: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "andn1" | "and_not0" => |a, b| !a & b,
        "orn1" | "or_not0" => |a, b| !a | b,
        "andn2" | "and_not1" => |a, b| a & !b,
        "orn2" | "or_not1" => |a, b| a | !b,
        "not" => |a, _| !a,
        _ => return None,
    })
}

fn function(name: &str) -> Option<Function> {
    use Function::{KeepsScc, SccIfNonZero, WithScc};
    Some(match name {
        "add_u32" | "add_co_u32" => WithScc(|a, b, _| carry(a + b)),
        "addc_u32" | "add_co_ci_u32" => WithScc(|a, b, c| carry(a + b + u64::from(c))),
        "sub_u32" | "sub_co_u32" => WithScc(|a, b, _| carry(a.wrapping_sub(b))),
        "subb_u32" | "sub_co_ci_u32" => WithScc(|a, b, c| carry(a.wrapping_sub(b + u64::from(c)))),
        "add_i32" | "addk_i32" | "add_co_i32" | "addk_co_i32" => {
            WithScc(|a, b, _| overflow(signed(a) + signed(b)))
        }
        "sub_i32" | "sub_co_i32" => WithScc(|a, b, _| overflow(signed(a) - signed(b))),
        "lshl1_add_u32" => WithScc(|a, b, _| carry((a << 1) + b)),
        "lshl2_add_u32" => WithScc(|a, b, _| carry((a << 2) + b)),
        "lshl3_add_u32" => WithScc(|a, b, _| carry((a << 3) + b)),
        "lshl4_add_u32" => WithScc(|a, b, _| carry((a << 4) + b)),
        "min_i32" => WithScc(|a, b, _| choose(signed(a) < signed(b), a, b)),
        "max_i32" => WithScc(|a, b, _| choose(signed(a) > signed(b), a, b)),
        "min_u32" => WithScc(|a, b, _| choose(a < b, a, b)),
        "max_u32" => WithScc(|a, b, _| choose(a > b, a, b)),
        "cselect_b32" | "cselect_b64" => WithScc(|a, b, c| choose(c, a, b)),
        "cmov_b32" | "cmov_b64" | "cmovk_i32" => WithScc(|old, new, c| choose(c, new, old)),
        "lshl_b32" => SccIfNonZero(|a, b| a << (b & 31)),
        "lshl_b64" => SccIfNonZero(|a, b| a << (b & 63)),
        "lshr_b32" => SccIfNonZero(|a, b| a >> (b & 31)),
        "lshr_b64" => SccIfNonZero(|a, b| a >> (b & 63)),
        "ashr_i32" => SccIfNonZero(|a, b| (signed(a) >> (b & 31)) as u64),
        "ashr_i64" => SccIfNonZero(|a, b| (a as i64 >> (b & 63)) as u64),
        "bfe_u32" => SccIfNonZero(|a, b| extract(a, b, 31, false)),
        "bfe_i32" => SccIfNonZero(|a, b| extract(signed(a) as u64, b, 31, true)),
        "bfe_u64" => SccIfNonZero(|a, b| extract(a, b, 63, false)),
        "bfe_i64" => SccIfNonZero(|a, b| extract(a, b, 63, true)),
        "abs_i32" => SccIfNonZero(|a, _| signed(a).unsigned_abs()),
        "absdiff_i32" => SccIfNonZero(|a, b| signed(a.wrapping_sub(b)).unsigned_abs()),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => SccIfNonZero(|a, _| a.count_ones().into()),
        "bcnt0_i32_b32" => SccIfNonZero(|a, _| (a as u32).count_zeros().into()),
        "bcnt0_i32_b64" => SccIfNonZero(|a, _| a.count_zeros().into()),
        "mov_b32" | "mov_b64" | "movk_i32" => KeepsScc(|a, _| a),
        "mul_i32" | "mulk_i32" => KeepsScc(|a, b| a * b),
        "add_nc_u64" => KeepsScc(u64::wrapping_add),
        "sub_nc_u64" => KeepsScc(u64::wrapping_sub),
        "mul_u64" => KeepsScc(u64::wrapping_mul),
        "mul_hi_u32" => KeepsScc(|a, b| (a * b) >> 32),
        "mul_hi_i32" => KeepsScc(|a, b| ((signed(a) * signed(b)) >> 32) as u64),
        "bfm_b32" => KeepsScc(|a, b| ((1 << (a & 31)) - 1) << (b & 31)),
        "bfm_b64" => KeepsScc(|a, b| ((1 << (a & 63)) - 1) << (b & 63)),
        "brev_b32" => KeepsScc(|a, _| a.reverse_bits() >> 32),
        "brev_b64" => KeepsScc(|a, _| a.reverse_bits()),
        "bitreplicate_b64_b32" => {
            KeepsScc(|a, _| (0..32).fold(0, |pairs, bit| pairs | ((a >> bit & 1) * 3) << (2 * bit)))
        }
        "sext_i32_i8" => KeepsScc(|a, _| a as i8 as u64),
        "sext_i32_i16" => KeepsScc(|a, _| a as i16 as u64),
        "ff1_i32_b32" | "ff1_i32_b64" | "ctz_i32_b32" | "ctz_i32_b64" => {
            KeepsScc(|a, _| position(a, a.trailing_zeros()))
        }
        "flbit_i32_b32" | "clz_i32_u32" => KeepsScc(|a, _| position(a, (a as u32).leading_zeros())),
        "flbit_i32_b64" | "clz_i32_u64" => KeepsScc(|a, _| position(a, a.leading_zeros())),
        "flbit_i32" | "cls_i32" => KeepsScc(|a, _| {
            let magnitude = (signed(a) ^ signed(a) >> 31) as u32;
            position(magnitude.into(), magnitude.leading_zeros())
        }),
        "bitset0_b32" => KeepsScc(|old, b| old & !(1 << (b & 31))),
        "bitset0_b64" => KeepsScc(|old, b| old & !(1 << (b & 63))),
        "bitset1_b32" => KeepsScc(|old, b| old | 1 << (b & 31)),
        "bitset1_b64" => KeepsScc(|old, b| old | 1 << (b & 63)),
        "pack_ll_b32_b16" => KeepsScc(|a, b| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => KeepsScc(|a, b| a & 0xffff | b & !0xffff),
        "pack_hl_b32_b16" => KeepsScc(|a, b| a >> 16 | b << 16),
        "pack_hh_b32_b16" => KeepsScc(|a, b| a >> 16 | b & !0xffff),
        _ => SccIfNonZero(logic(name.rsplit_once('_')?.0)?),
    })
}

fn comparison(name: &str) -> Option<fn(i64, i64) -> bool> {
    Some(match name.split('_').collect::<Vec<_>>()[..] {
        ["bitcmp0", "b32"] => |a, b| a >> (b & 31) & 1 == 0,
        ["bitcmp1", "b32"] => |a, b| a >> (b & 31) & 1 == 1,
        ["bitcmp0", "b64"] => |a, b| a >> (b & 63) & 1 == 0,
        ["bitcmp1", "b64"] => |a, b| a >> (b & 63) & 1 == 1,
        ["cmp" | "cmpk", "eq", _] => |a, b| a == b,
        ["cmp" | "cmpk", "lg", _] => |a, b| a != b,
        ["cmp" | "cmpk", "lt", _] => |a, b| a < b,
        ["cmp" | "cmpk", "le", _] => |a, b| a <= b,
        ["cmp" | "cmpk", "gt", _] => |a, b| a > b,
        ["cmp" | "cmpk", "ge", _] => |a, b| a >= b,
        _ => return None,
    })
}

pub fn decode(syntax: &Syntax) -> Option<Operation> {
    let name = syntax.name.strip_prefix("s_")?;
    control(name, &syntax.operands)
        .or_else(|| special(name, &syntax.operands))
        .or_else(|| arithmetic(name, &syntax.operands))
}

fn arithmetic(name: &str, operands: &[Operand]) -> Option<Operation> {
    let (stem, _) = name.split_once('_')?;
    let is_signed = name.ends_with("i32") || name.ends_with("i64");
    let source = |operand: &Operand| match operand.integer() {
        Some(immediate) if stem.ends_with('k') && is_signed => {
            Some(Scalar::Constant((immediate as i16 as u32).into()))
        }
        _ => Scalar::new(operand, name.ends_with("64"), is_signed),
    };
    if let (Some(compare), [a, b]) = (comparison(name), operands) {
        let (a, b) = (source(a)?, source(b)?);
        let extend = move |value| if is_signed { signed(value) } else { value as i64 };
        return Operation::simple(move |wave| {
            wave.set_scc(compare(extend(a.read(wave)), extend(b.read(wave))))
        });
    }

    let destination = Destination::new(operands.first()?)?;
    let reads_destination =
        matches!(stem, "addk" | "mulk" | "cmov" | "cmovk" | "bitset0" | "bitset1");
    let sources = &operands[usize::from(!reads_destination)..];
    let (a, b) = (source(sources.first()?)?, source(sources.last()?)?);
    for (marker, saves_old) in [("_saveexec", true), ("_wrexec", false)] {
        if let Some((name, _)) = name.split_once(marker) {
            let (function, exec) = (logic(name)?, Destination { register: EXEC, ..destination });
            return Operation::simple(move |wave| {
                let old = wave.pair(EXEC);
                let new = exec.write(wave, function(a.read(wave), old));
                destination.write(wave, if saves_old { old } else { new });
                wave.set_scc(new != 0);
            });
        }
    }
    match function(name)? {
        Function::KeepsScc(function) => Operation::simple(move |wave| {
            destination.write(wave, function(a.read(wave), b.read(wave)));
        }),
        Function::SccIfNonZero(function) => Operation::simple(move |wave| {
            let result = destination.write(wave, function(a.read(wave), b.read(wave)));
            wave.set_scc(result != 0);
        }),
        Function::WithScc(function) => Operation::simple(move |wave| {
            let (result, scc) = function(a.read(wave), b.read(wave), wave.scc());
            destination.write(wave, result);
            wave.set_scc(scc);
        }),
    }
}

fn control(name: &str, operands: &[Operand]) -> Option<Operation> {
    let register = |index: usize| operands.get(index)?.scalar();
    let condition: fn(&Wave) -> bool = match name {
        "endpgm" => return Some(Operation::Stop(State::Ended)),
        "barrier" | "barrier_wait" => return Some(Operation::Stop(State::AtBarrier)),
        "trap" => return Operation::checked(|_, _| Err("the shader traps".into())),
        "getpc_b64" => {
            let result = register(0)?;
            return Operation::simple(move |wave| wave.set_pair(result, wave.pc));
        }
        "memrealtime" | "sendmsg_rtn_b64" => {
            let is_clock =
                |it: &Operand| matches!(it.value, Value::Other("sendmsg(MSG_RTN_GET_REALTIME)"));
            let result = register(0).filter(|_| operands[1..].iter().all(is_clock))?;
            return Operation::simple(move |wave| wave.set_pair(result, wave.clock));
        }
        "setpc_b64" => {
            let target = register(0)?;
            return Operation::jump(move |wave| Some(wave.pair(target)));
        }
        "swappc_b64" => {
            let (link, target) = (register(0)?, register(1)?);
            return Operation::jump(move |wave| {
                let target = wave.pair(target);
                wave.set_pair(link, wave.pc);
                Some(target)
            });
        }
        "branch" => |_| true,
        "cbranch_scc0" => |wave| !wave.scc(),
        "cbranch_scc1" => |wave| wave.scc(),
        "cbranch_vccz" => |wave| wave.mask(VCC) == 0,
        "cbranch_vccnz" => |wave| wave.mask(VCC) != 0,
        "cbranch_execz" => |wave| wave.exec() == 0,
        "cbranch_execnz" => |wave| wave.exec() != 0,
        _ => return None,
    };
    let distance = 4 * i64::from(operands.first()?.integer()? as i16);
    Operation::jump(move |wave| condition(wave).then(|| wave.pc.wrapping_add_signed(distance)))
}

/// The register, first bit and bit count of `hwreg(...)`.
fn hardware_register(operand: &Operand) -> Option<(Scalar, u32, u32)> {
    let Value::Other(text) = operand.value else { return None };
    let mut parts = inside(text, "hwreg")?.split(", ");
    let register = match parts.next()?.strip_prefix("HW_REG_")? {
        "MODE" | "WAVE_MODE" => Scalar::Word(MODE),
        "FLAT_SCR_LO" => Scalar::Word(FLAT_SCRATCH),
        "FLAT_SCR_HI" => Scalar::Word(FLAT_SCRATCH + 1),
        "SH_MEM_BASES" => Scalar::Constant(SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48),
        _ => return None,
    };
    let mut number = |default| parts.next().map_or(Some(default), |part| part.parse().ok());
    Some((register, number(0)?, number(32)?))
}

fn set_bits((register, first, count): (Scalar, u32, u32), value: &Operand) -> Option<Operation> {
    let (Scalar::Word(register), value) = (register, Scalar::word(value)?) else { return None };
    let mask = field(!0, 0, count) << first;
    Operation::checked(move |wave, _| {
        wave.set(register, wave.get(register) & !mask | (value.read(wave) as u32) << first & mask);
        wave.set_mode(wave.get(MODE))
    })
}

/// Instructions on the wave's hidden state, and indexed moves.
fn special(name: &str, operands: &[Operand]) -> Option<Operation> {
    match (name, operands) {
        ("getreg_b32", [result, register]) => {
            let (result, (register, first, count)) =
                (result.scalar()?, hardware_register(register)?);
            Operation::simple(move |wave| {
                wave.set(result, field(register.read(wave) as u32, first, count))
            })
        }
        ("setreg_b32" | "setreg_imm32_b32", [register, value]) => {
            set_bits(hardware_register(register)?, value)
        }
        ("round_mode", [value]) => set_bits((Scalar::Word(MODE), 0, 4), value),
        ("denorm_mode", [value]) => set_bits((Scalar::Word(MODE), 4, 4), value),
        ("set_gpr_idx_on", [index, Operand { value: Value::Other(list), .. }]) => {
            let index = Scalar::word(index)?;
            let indexed = ["SRC0", "SRC1", "SRC2", "DST"]
                .iter()
                .rfold(0, |set, name| set << 1 | u32::from(list.contains(name)));
            Operation::simple(move |wave| {
                wave.set(
                    M0,
                    wave.get(M0) & !0xf0ff | indexed << 12 | index.read(wave) as u32 & 0xff,
                );
                wave.indexed_operands = indexed;
            })
        }
        ("set_gpr_idx_off", []) => Operation::simple(|wave| wave.indexed_operands = 0),
        ("movrels_b32" | "movrels_b64" | "movreld_b32" | "movreld_b64", [result, value]) => {
            let (result, value) =
                (Destination::new(result)?, Scalar::new(value, result.is_wide(), false)?);
            let indexes_source = name.starts_with("movrels");
            Operation::simple(move |wave| {
                // Beyond the SGPRs, hardware reads s0 and writes nothing.
                let index = wave.get(M0);
                let moved = |first: u8| {
                    u8::try_from(index.saturating_add(first.into())).ok().filter(|&at| at < VCC)
                };
                let (result, value) = match value {
                    Scalar::Word(first) | Scalar::Pair(first) if indexes_source => {
                        (result, Scalar::Pair(moved(first).unwrap_or(0)))
                    }
                    _ => (
                        Destination {
                            register: moved(result.register).unwrap_or(DISCARD),
                            ..result
                        },
                        value,
                    ),
                };
                result.write(wave, value.read(wave));
            })
        }
        _ => None,
    }
}
