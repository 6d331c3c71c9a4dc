//! Finds reads of private memory that nothing wrote. No other work-item sees such a variable, so
//! the kernel keeps its shadow itself: a second variable, whose bytes are zero until written.

use std::collections::{HashMap, HashSet};
use std::ops::{Range, RangeInclusive};

use trefoil_llvm::{Builder, Function, IntPredicate, Opcode, Type, Value};

use super::accesses::Access;

/// Of a load that stands where a variable's life begins, and keeps the variable in memory.
const PIN: &str = "trefoil.pin";

/// Of a load whose value is only an argument. Libraries pass an unset variable for a result to fill.
const PASSED: &str = "trefoil.passed";

/// The sizes of the reads that are tested. A longer copy is not.
const SHORT: RangeInclusive<u64> = 1..=128;

/// Keeps the variables that may be read too early from becoming values. A pointer must
/// become one, or its origin would be lost.
pub fn pin(function: Function) {
    for variable in function.variables() {
        let is_pointer = variable.allocated_type().address_space().is_some();
        // A function may lack a `return`, if its result is not used.
        if !is_pointer && variable.name() != "retval" && may_be_used_first(variable) {
            let pin = Builder::before(super::start_of(function)).load(Type::int(8), variable);
            pin.set_metadata(PIN, Value::node(&[])).set_volatile(true);
        }
    }
    for load in function.instructions().into_iter().filter(|it| it.is(Opcode::Load)) {
        if load.users().into_iter().all(|user| may_ignore(user, load)) {
            load.set_metadata(PASSED, Value::node(&[]));
        }
    }
}

/// Whether `user` is a call that may leave an argument unused. Of the values that a broadcast or a
/// shuffle is given, only those of some work-items count.
fn may_ignore(user: Value, argument: Value) -> bool {
    user.callee().is_some_and(|callee| {
        let name = callee.name();
        let picks = ["group_broadcast", "group_non_uniform_broadcast", "group_shuffle"];
        super::is_own(callee)
            || picks.iter().any(|part| name.contains(part)) && user.operand(0) == argument
    })
}

/// Whether a read only hands a value on, to a function or to another private variable.
pub fn only_passes(read: Value) -> bool {
    read.metadata(PASSED).is_some() || read.is(Opcode::Call) && read.operand(0).variable().is_some()
}

fn intrinsic(instruction: Value) -> Option<String> {
    instruction.callee()?.intrinsic_name()
}

pub fn is_lifetime(instruction: Value) -> bool {
    intrinsic(instruction).is_some_and(|name| name.starts_with("llvm.lifetime."))
}

/// Whether some path reaches another use of a variable before a store to it.
fn may_be_used_first(variable: Value) -> bool {
    let users: HashSet<_> = variable.users().into_iter().filter(|&it| !is_lifetime(it)).collect();
    let used_in: HashSet<_> = users.iter().map(|user| user.block()).collect();
    let is_whole_store =
        |user: Value| user.is(Opcode::Store) && user.operand(0).ty() == variable.allocated_type();
    let (mut seen, mut pending) = (HashSet::new(), vec![variable.block()]);
    while let Some(block) = pending.pop() {
        if !used_in.contains(&block) {
            pending.extend(block.successors().into_iter().filter(|&next| seen.insert(next)));
        } else if !block
            .instructions()
            .into_iter()
            .find(|it| users.contains(it))
            .is_some_and(is_whole_store)
        {
            return true;
        }
    }
    false
}

/// Whether all that may write through a pointer has it as its [base](Value::base).
fn stays_in_sight(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        Some(Opcode::Gep | Opcode::AddrSpaceCast) => stays_in_sight(user),
        Some(Opcode::Load | Opcode::ICmp) => true,
        Some(Opcode::Store) => user.operand(0) != pointer,
        _ => is_lifetime(user) || intrinsic(user).is_some_and(|name| name.starts_with("llvm.mem")),
    })
}

fn fill(b: &Builder, start: Value, byte: i64, size: Value) {
    let arguments = [start, Type::int(8).constant(byte), size, Value::bool(false)];
    b.intrinsic("llvm.memset", Type::void(), &arguments);
}

/// The shadow of each variable that has one.
pub struct Shadows(HashMap<Value, Value>);

/// The bytes of a shadow that stand for those of one access.
pub struct Shadow {
    variable: Value,
    offset: Value,
}

impl Shadows {
    /// Takes the pins out of an entry.
    pub fn new(entry: Function) -> Self {
        let mut shadows = HashMap::new();
        for pin in entry.instructions().into_iter().filter(|it| it.metadata(PIN).is_some()) {
            let variable = pin.operand(0);
            if stays_in_sight(variable) {
                let size = entry.layout().size(variable.allocated_type());
                let shadow = Builder::before(pin).variable(Type::bytes(size));
                shadows.insert(variable, shadow.set_alignment(variable.alignment()));
                let is_start =
                    |it: &Value| intrinsic(*it).as_deref() == Some("llvm.lifetime.start");
                for start in variable.users().into_iter().filter(is_start).chain([pin]) {
                    fill(&Builder::before(start), shadow, 0, Value::i64(size as i64));
                }
            }
            pin.erase();
        }
        Self(shadows)
    }

    /// `offset` is that of the access in its variable.
    pub fn of(&self, access: &Access, offset: Value) -> Option<Shadow> {
        Some(Shadow { variable: *self.0.get(&access.pointer.base())?, offset })
    }
}

impl Shadow {
    /// The addresses and types of some integers that make up a part of a short access.
    fn words(&self, b: &Builder, part: Range<u64>) -> Vec<(Value, Type)> {
        let step = 1 << ((part.end - part.start) | 4).trailing_zeros();
        let start = b.offset(self.variable, self.offset);
        part.step_by(step).map(|at| (b.offset_by(start, at), Type::int(8 * step as u32))).collect()
    }

    pub fn note_write(&self, b: &Builder, Access { size, site, .. }: &Access) {
        if !SHORT.contains(&site.size) {
            return fill(b, b.offset(self.variable, self.offset), -1, *size);
        }
        for (at, ty) in site.parts(site.size).flat_map(|part| self.words(b, part)) {
            b.store(ty.constant(-1), at).set_alignment(1);
        }
    }

    /// Whether some byte of each part of a read has been written.
    pub fn is_written(&self, b: &Builder, Access { site, .. }: &Access) -> Option<Value> {
        let has_some = |part| {
            let words = self.words(b, part).into_iter();
            let bits =
                words.map(|(at, ty)| b.load(ty, at).set_alignment(1)).reduce(|x, y| b.or(x, y))?;
            Some(b.icmp(IntPredicate::Ne, bits, bits.ty().zero()))
        };
        let parts = SHORT.contains(&site.size).then(|| site.parts(site.size))?;
        parts.filter_map(has_some).reduce(|all, one| b.and(all, one))
    }
}
