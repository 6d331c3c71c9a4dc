//! Puts an entry's accesses under tests, and tells the host of them.
//!
//! A work-item keeps one bad read and one bad write, and reports them as it ends. So a kernel has
//! one call of the host, and its loops have none. The checks that need the host's shadow memory
//! call it at each access that it watches.

use std::collections::{BTreeSet, HashMap, HashSet};

use trefoil_abi::check::{Checks, Operation, Site, Touch};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{Block, Builder, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value};

use super::accesses::{self, Access};
use super::provenance::{Origin, Provenance};
use super::{TABLE, messages};

/// An access through a pointer whose origin is known.
struct Test {
    access: Access,
    origin: Origin,
    site: usize,
    passes: Value,
}

struct Instrumenter<'a> {
    module: &'a Module,
    sites: HashMap<Site, usize>,
    checks: Checks,
    /// Variables for the least [`Touch`] of the bad reads, and of the bad writes.
    faults: [Value; 2],
    /// Variables that count the barriers: all, those for local memory, and those for global memory.
    barriers: [Value; 3],
}

pub fn run(module: &Module, entry: Function, options: CodeOptions) -> Checks {
    let instructions =
        Vec::from_iter(entry.reverse_post_order().into_iter().flat_map(Block::instructions));
    let b = Builder::at_start(entry.entry());
    let counter = |first| {
        let variable = b.variable(Type::int(64));
        let body = entry.entry().instructions().into_iter().find(|it| !it.is(Opcode::Alloca));
        Builder::before(body.expect("a block has an end")).store(Value::i64(first), variable);
        variable
    };
    let checks = Checks {
        table: TABLE.get(entry),
        finds_races: options.contains(CodeOptions::CHECK_RACES)
            && !accesses::synchronizes_otherwise(entry),
        finds_uninitialized: options.contains(CodeOptions::CHECK_UNINITIALIZED),
        written: Some(Vec::new()),
        ..Checks::default()
    };
    let (faults, barriers) = ([Touch::NONE as i64; 2].map(counter), [0; 3].map(counter));
    let mut this = Instrumenter { module, sites: HashMap::new(), checks, faults, barriers };

    let (mut provenance, mut tested) = (Provenance::new(module, entry), Vec::new());
    for &instruction in &instructions {
        if instruction.callee().is_some_and(accesses::is_barrier) {
            this.count_barrier(instruction, options.contains(CodeOptions::CHECK_BARRIERS));
        } else if let Some((is_valid, access)) = accesses::guarded(instruction) {
            let test = this.test(instruction, access, &mut provenance);
            test.into_iter().for_each(|test| {
                this.note_fault(&Builder::before(instruction), &Test { passes: is_valid, ..test });
            });
        } else {
            let accesses = accesses::of(instruction, module.layout()).into_iter();
            let tests = accesses.filter_map(|it| this.test(instruction, it, &mut provenance));
            tested.push((instruction, Vec::from_iter(tests)));
        }
    }
    // All that reads a test's values comes first, since a guard replaces its instruction's result.
    for (instruction, tests) in tested.into_iter().rev() {
        this.guard(instruction, &tests);
    }
    instructions.into_iter().filter(|it| it.is(Opcode::Ret)).for_each(|ret| this.report(ret));
    let written = this.checks.written.map(|all| BTreeSet::from_iter(all).into_iter().collect());
    Checks { variables: provenance.variables, written, ..this.checks }
}

/// Runs what `body` builds before an instruction, if a condition holds.
fn before_if(instruction: Value, condition: Value, body: impl FnOnce(&Builder)) -> Value {
    let (before, rest) = (instruction.block(), instruction.split_block());
    before.terminator().erase();
    let b = Builder::at_end(before);
    b.when(condition, || body(&b));
    b.jump(rest);
    before.terminator()
}

impl Instrumenter<'_> {
    fn add_site(&mut self, site: Site) -> usize {
        if self.checks.sites.len() == Touch::UNKNOWN_SITE {
            return Touch::UNKNOWN_SITE;
        }
        self.checks.sites.push(site);
        self.checks.sites.len() - 1
    }

    fn watches(&self, origin: Origin) -> bool {
        (self.checks.finds_races || self.checks.finds_uninitialized) && !origin.is_watched.is_zero()
    }

    /// `None` if nothing can or need be checked.
    fn test(
        &mut self,
        at: Value,
        mut access: Access,
        provenance: &mut Provenance<'_>,
    ) -> Option<Test> {
        let origin = provenance.find(access.pointer)?;
        if !self.watches(origin) {
            access.site.granule = u32::MAX;
        }
        let (b, writes) = (Builder::before(at), access.site.operation.writes());
        let size = if writes { origin.writable_size } else { origin.size };
        // The limit does not change in a loop, so one comparison is left there.
        let last = b.sub(access.size, Value::i64(1));
        let limit =
            b.select(b.icmp(IntPredicate::Ugt, size, last), b.sub(size, last), Value::i64(0));
        let mut passes = b.icmp(IntPredicate::Ult, origin.offset, limit);
        if access.site.size == 0 {
            passes = b.or(passes, b.icmp(IntPredicate::Eq, access.size, Value::i64(0)));
        }
        let is_marked = accesses::is_mark(at);
        if passes == Value::bool(true) && !self.watches(origin) && !is_marked {
            return None;
        }
        if writes {
            self.note_written(origin.object);
        }
        let site = self.sites.get(&access.site).copied();
        let site = site.unwrap_or_else(|| self.add_site(access.site.clone()));
        self.sites.insert(access.site.clone(), site);
        Some(Test { access, origin, site, passes })
    }

    fn note_written(&mut self, object: Value) {
        let (mut seen, mut pending) = (HashSet::new(), vec![object]);
        while let (Some(object), Some(written)) = (pending.pop(), &mut self.checks.written) {
            match object.opcode() {
                _ if !seen.insert(object) => {}
                None => written.extend(object.as_int().map(|object| object as u32)),
                Some(Opcode::Phi) => pending.extend(object.operands()),
                Some(Opcode::Select) => pending.extend(&object.operands()[1..]),
                Some(_) => self.checks.written = None,
            }
        }
    }

    fn touch(&self, b: &Builder, Test { origin, site, .. }: &Test) -> Value {
        let long = Type::int(64);
        let offset =
            b.intrinsic("llvm.smin", long, &[origin.offset, Value::i64(Touch::MAX_OFFSET)]);
        let offset = b.intrinsic("llvm.smax", long, &[offset, Value::i64(-Touch::MAX_OFFSET)]);
        let object = b.shl(origin.object, Value::i64(Touch::OBJECT_SHIFT.into()));
        let site = Value::i64(((*site as i64) << Touch::SITE_SHIFT) + Touch::MAX_OFFSET);
        b.add(offset, b.add(object, site))
    }

    fn note_fault(&self, b: &Builder, test: &Test) {
        let kept = self.faults[usize::from(test.access.site.operation.writes())];
        let touch = b.select(test.passes, Value::i64(Touch::NONE as i64), self.touch(b, test));
        b.store(b.intrinsic("llvm.umin", Type::int(64), &[b.read(kept), touch]), kept);
    }

    fn guard(&self, instruction: Value, tests: &[Test]) {
        let b = Builder::before(instruction);
        let passes = tests.iter().map(|test| test.passes).reduce(|all, one| b.and(all, one));
        if let Some(passes) = passes.filter(|&passes| passes != Value::bool(true)) {
            let rest = instruction.next().expect("it ends no block").split_block();
            let (before, good) = (instruction.block(), instruction.split_block());
            before.terminator().erase();
            b.move_to(before);
            let bad = b.new_block();
            b.branch(passes, good, bad).weigh(2000, 1);
            b.move_to(bad);
            tests.iter().for_each(|test| self.note_fault(&b, test));
            if instruction.is_used() {
                let result = Builder::at_start(rest).phi(instruction.ty(), &[]);
                instruction.replace_uses_with(result);
                result.add_incoming(instruction, good);
                result.add_incoming(stand_in(&b, instruction), bad);
            }
            b.jump(rest);
        }
        for test in tests.iter().rev().filter(|test| self.watches(test.origin)) {
            self.tell_host(instruction, test);
        }
    }

    fn tell_host(&self, instruction: Value, test: &Test) {
        let Test { access, origin, .. } = test;
        let is_watched =
            Builder::before(instruction).icmp(IntPredicate::Ne, origin.is_watched, Value::i64(0));
        before_if(instruction, is_watched, |b| {
            let [_, local, global] = self.barriers.map(|count| b.read(count));
            let barriers = b.or(local, b.shl(global, Value::i64(32)));
            let address = b.cast(Opcode::PtrToInt, access.pointer, Type::int(64));
            let stored = match instruction.opcode() {
                Some(Opcode::Store) => hash(b, instruction.operand(0)),
                // The source of a copy, or the byte that is filled in.
                Some(Opcode::Call) => hash(b, instruction.operand(1)),
                _ => Value::i64(0),
            };
            let base = b.sub(address, origin.offset);
            let words = [self.touch(b, test), access.size, barriers, stored, base];
            messages::send(self.module, b, messages::ACCESS, &words);
        });
    }

    fn count_barrier(&mut self, call: Value, tells_host: bool) {
        let (b, [all, local, global]) = (Builder::before(call), self.barriers);
        if tells_host {
            let site = Value::i64(self.add_site(accesses::site(call, Operation::Barrier)) as i64);
            messages::send(self.module, &b, messages::BARRIER, &[site, b.read(all)]);
        }
        let is_wait = call.callee().is_some_and(|callee| callee.name().contains("wait"));
        let flags = if is_wait { Value::i64(3) } else { b.resize(call.operand(0), Type::int(64)) };
        let flag = |bit| b.and(b.lshr(flags, Value::i64(bit)), Value::i64(1));
        for (count, step) in [(all, Value::i64(1)), (local, flag(0)), (global, flag(1))] {
            b.store(b.add(b.read(count), step), count);
        }
    }

    fn report(&self, ret: Value) {
        let b = Builder::before(ret);
        let [read, write] = self.faults.map(|kept| b.read(kept));
        let has_fault =
            b.icmp(IntPredicate::Ne, b.and(read, write), Value::i64(Touch::NONE as i64));
        let send = |b: &Builder| messages::send(self.module, b, messages::FAULT, &[read, write]);
        before_if(ret, has_fault, send).weigh(1, 2000);
    }
}

/// The result of an access that is left out. An exchange succeeds, so that its loop ends.
fn stand_in(b: &Builder, access: Value) -> Value {
    let zero = access.ty().zero();
    if !access.is(Opcode::CmpXchg) {
        return zero;
    }
    b.insert_field(b.insert_field(zero, access.operand(1), 0), Value::bool(true), 1)
}

/// A word that is the same for equal values, and seldom for others.
fn hash(b: &Builder, value: Value) -> Value {
    let (ty, long) = (value.ty(), Type::int(64));
    let mix = |sum, part| b.add(b.mul(sum, Value::i64(0x0100_0000_01b3)), hash(b, part));
    match ty.kind() {
        TypeKind::Int(_) => b.resize(b.freeze(value), long),
        TypeKind::Float(bits) => hash(b, b.bitcast(value, Type::int(bits))),
        TypeKind::Pointer(_) => b.cast(Opcode::PtrToInt, value, long),
        TypeKind::Vector(_, lanes) => {
            let parts = (0..lanes as i32).map(|lane| b.extract(value, Value::i32(lane)));
            parts.fold(Value::i64(0), mix)
        }
        _ => Value::i64(0),
    }
}
