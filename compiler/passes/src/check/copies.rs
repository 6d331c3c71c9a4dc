//! Follows asynchronous copies and their events. Inlining will leave only a copy's loop, so marks
//! stand for what is to be checked.
//!
//! The library's events carry nothing. Here each gets a number: that of its call in the low bits,
//! under a count of the copies so far.

use trefoil_abi::check::Operation;
use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};

use super::accesses::{hash_all, is_wait};
use super::lines;
use crate::{handles, spir};

/// Of a mark. It holds an index into [`OPERATIONS`].
const MARK: &str = "trefoil.copy";

/// The first two come with a hash that a group must agree on, and the others with a condition.
const OPERATIONS: [Operation; 4] =
    [Operation::Copy, Operation::Wait, Operation::InvalidWait, Operation::UnwaitedCopy];

const CALL_BITS: i64 = 24;

pub fn is_copy(function: Function) -> bool {
    function.name().contains("async_work_group_") && !super::is_own(function)
}

/// For a mark, what it stands for and its word.
pub fn marked(mark: Value) -> Option<(Operation, Value)> {
    let index = mark.metadata(MARK)?.operand(0).as_int()?;
    Some((OPERATIONS[index as usize], mark.operand(1)))
}

/// `entry` has all of the program's functions inlined, and none of the library's.
pub fn follow(module: &Module, entry: Function) {
    let calls = |is_kind: fn(Function) -> bool| {
        let all = entry.instructions().into_iter();
        Vec::from_iter(all.filter(|it| it.callee().is_some_and(is_kind)))
    };
    let (copies, waits) = (calls(is_copy), calls(is_wait));
    if copies.is_empty() && waits.is_empty() {
        return;
    }
    let b = Builder::before(super::start_of(entry));
    let [started, pending] = [(); 2].map(|()| b.variable(Type::int(64)));
    [started, pending].into_iter().for_each(|variable| _ = b.store(Value::i64(0), variable));
    let events = Events { module, started, pending, calls: copies.len() as i64 };
    (0..).zip(&copies).for_each(|(number, &copy)| events.start(copy, number));
    waits.into_iter().for_each(|wait| events.wait(wait));
    for ret in entry.instructions().into_iter().filter(|it| it.is(Opcode::Ret)) {
        let b = Builder::before(ret);
        for (number, &copy) in (0..).zip(&copies) {
            let own = b.and(b.read(pending), bit(&b, Value::i64(number)));
            let is_done = b.icmp(IntPredicate::Eq, own, Value::i64(0));
            mark(&b, Operation::UnwaitedCopy, is_done, copy);
        }
    }
}

struct Events<'a> {
    module: &'a Module,
    /// A variable that counts the copies.
    started: Value,
    /// A variable with a [`bit`] for each call whose event has not been waited for.
    pending: Value,
    calls: i64,
}

impl Events<'_> {
    fn start(&self, copy: Value, number: i64) {
        let (b, mut arguments) = (Builder::before(copy), copy.arguments());
        let given = self.bits(&b, arguments.pop().expect("the last argument is an event"));
        mark(&b, Operation::Copy, hash_all(&b, arguments.into_iter().chain([given])), copy);
        let count = b.add(b.read(self.started), Value::i64(1));
        b.store(count, self.started);
        let new = b.or(b.shl(count, Value::i64(CALL_BITS)), Value::i64(number));
        let event = b.select(b.icmp(IntPredicate::Eq, given, Value::i64(0)), new, given);
        b.store(b.or(b.read(self.pending), bit(&b, call_of(&b, event))), self.pending);
        let pointer = b.cast(Opcode::IntToPtr, event, Type::pointer(spir::CONSTANT));
        copy.replace_uses_with(handles::make(self.module, &b, pointer, copy.ty()));
    }

    fn wait(&self, wait: Value) {
        let (long, zero) = (Type::int(64), Value::i64(0));
        let length = Builder::before(wait).resize_signed(wait.operand(0), long);
        let is_any = Builder::before(wait).icmp(IntPredicate::Sgt, length, zero);
        let hash = Builder::before(wait).variable(long);
        Builder::before(wait).store(length, hash);
        super::before_if(wait, is_any, |b| {
            b.count(zero, length, Value::i64(1), |index| {
                let load = b.load(long, b.gep(long, wait.operand(1), &[index]));
                lines::copy(load, wait);
                let event = b.freeze(load);
                let (call, count) = (call_of(b, event), b.lshr(event, Value::i64(CALL_BITS)));
                let is_valid = b.and(
                    b.icmp(IntPredicate::Ult, call, Value::i64(self.calls)),
                    b.icmp(IntPredicate::Ult, b.sub(count, Value::i64(1)), b.read(self.started)),
                );
                mark(b, Operation::InvalidWait, is_valid, wait);
                let done = b.select(is_valid, bit(b, call), zero);
                b.store(b.and(b.read(self.pending), b.not(done)), self.pending);
                b.store(hash_all(b, [b.read(hash), event]), hash);
            });
        });
        let b = Builder::before(wait);
        mark(&b, Operation::Wait, b.read(hash), wait);
    }

    fn bits(&self, b: &Builder, event: Value) -> Value {
        b.cast(Opcode::PtrToInt, handles::pointer(self.module, b, event), Type::int(64))
    }
}

fn call_of(b: &Builder, event: Value) -> Value {
    b.and(event, Value::i64((1 << CALL_BITS) - 1))
}

/// Calls beyond the 64th share bits with earlier ones.
fn bit(b: &Builder, call: Value) -> Value {
    b.shl(Value::i64(1), b.and(call, Value::i64(63)))
}

/// The mark is dead code once it has been read.
fn mark(b: &Builder, operation: Operation, word: Value, call: Value) {
    let (pointer, word) = (Type::pointer(spir::GLOBAL), b.resize(word, Type::int(64)));
    let mark = b.intrinsic("llvm.ptrmask", pointer, &[pointer.zero(), word]);
    let index = OPERATIONS.iter().position(|&it| it == operation).expect("it is a copy's");
    lines::copy(mark.set_metadata(MARK, Value::node(&[Value::i64(index as i64)])), call);
}
