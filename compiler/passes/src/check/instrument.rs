//! Puts an entry's accesses under tests, and tells the host of them.
//!
//! A work-item keeps one bad read and one bad write, and reports them as it ends. So a kernel has
//! one call of the host, and its loops have none. The checks that need the host's shadow memory
//! call it at each access that it watches.

use std::collections::{BTreeSet, HashMap, HashSet};

use trefoil_abi::Target;
use trefoil_abi::check::{Checks, Operation, Site, Touch, UNKNOWN_VALUE};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{Block, Builder, Function, IntPredicate, Module, Opcode, Type, Value};

use super::accesses::{self, Access, hash};
use super::components::Demand;
use super::faults::Faults;
use super::private::{self, Shadow, Shadows};
use super::provenance::{Origin, Provenance};
use super::{TABLE, before_if, copies, messages, start_of, validity};
use crate::{Settings, spir};

/// The weight of a branch against its fault.
const ODDS: i32 = 2000;

/// An access through a pointer whose origin is known.
struct Test {
    access: Access,
    origin: Origin,
    site: usize,
    passes: Value,
    shadow: Option<Shadow>,
}

struct Instrumenter<'a> {
    module: &'a Module,
    sites: HashMap<Site, usize>,
    checks: Checks,
    shadows: Shadows,
    faults: Faults,
    /// Variables that count the barriers: all, those for local memory, and those for global memory.
    barriers: [Value; 3],
}

pub fn run(module: &Module, entry: Function, settings: &Settings) -> Checks {
    let Settings { target, options, .. } = settings;
    validity::align_variables(entry);
    let shadows = Shadows::new(entry);
    let instructions =
        Vec::from_iter(entry.reverse_post_order().into_iter().flat_map(Block::instructions));
    let b = Builder::before(start_of(entry));
    let barriers = [(); 3].map(|()| b.variable(Type::int(64)));
    barriers.into_iter().for_each(|count| _ = b.store(Value::i64(0), count));
    let faults = Faults::new(&b, matches!(target, Target::Cpu(_)));
    let checks = Checks {
        table: TABLE.get(entry),
        finds_races: options.contains(CodeOptions::CHECK_RACES)
            && !accesses::synchronizes_otherwise(entry),
        finds_uninitialized: options.contains(CodeOptions::CHECK_UNINITIALIZED),
        written: Some(Vec::new()),
        ..Checks::default()
    };
    let mut this =
        Instrumenter { module, sites: HashMap::new(), checks, shadows, faults, barriers };

    let demand = this.checks.finds_uninitialized.then(|| Demand::new(entry));
    let (mut provenance, mut tested) = (Provenance::new(module, entry), Vec::new());
    for &instruction in &instructions {
        if instruction.callee().is_some_and(accesses::is_barrier) {
            this.count_barrier(instruction, options.contains(CodeOptions::CHECK_BARRIERS));
        } else if let Some((operation, word)) = copies::marked(instruction) {
            match operation {
                Operation::Copy | Operation::Wait => this.arrive(instruction, operation, word),
                _ => this.require(instruction, operation, word),
            }
        } else if let Some((is_valid, access)) = accesses::guarded(instruction) {
            let test = this.test(instruction, access, &mut provenance);
            test.into_iter().for_each(|test| {
                seldom_unless(instruction, is_valid, |b| this.note_fault(b, &test));
            });
        } else {
            let mut accesses = accesses::of(instruction, module.layout());
            // A copy moves three components as four.
            if let (Some(demand), [access]) = (&demand, &mut accesses[..])
                && !access.site.is_asynchronous
            {
                access.site.parts = demand.parts(instruction, module.layout());
            }
            let accesses = accesses.into_iter();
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
    let Provenance { variables, has_lost_local, .. } = provenance;
    Checks { variables, written, tells_all_local: !has_lost_local, ..this.checks }
}

impl Instrumenter<'_> {
    fn add_site(&mut self, site: Site) -> usize {
        if self.checks.sites.len() == Touch::UNKNOWN_SITE {
            return Touch::UNKNOWN_SITE;
        }
        self.checks.sites.push(site);
        self.checks.sites.len() - 1
    }

    /// Accesses that are alike share a site.
    fn number_site(&mut self, site: Site) -> usize {
        let number = self.sites.get(&site).copied().unwrap_or_else(|| self.add_site(site.clone()));
        *self.sites.entry(site).or_insert(number)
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
        let passes = validity::test(&Builder::before(at), &access, origin);
        let is_marked = accesses::is_mark(at);
        let shadow = self.shadows.of(&access, origin.offset);
        if passes == Value::bool(true) && !self.watches(origin) && !is_marked && shadow.is_none() {
            return None;
        }
        if access.site.operation.writes() {
            self.note_written(origin.object);
        }
        let site = self.number_site(access.site.clone());
        Some(Test { access, origin, site, passes, shadow })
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
        self.faults.note(b, test.access.site.operation.writes(), self.touch(b, test));
    }

    /// Notes a fault that concerns no object, unless the word `holds` is set.
    fn require(&mut self, at: Value, operation: Operation, holds: Value) {
        let site = self.number_site(accesses::site(at, operation));
        let touch = Value::i64((site as i64) << Touch::SITE_SHIFT);
        let holds = Builder::before(at).resize(holds, Type::bool());
        seldom_unless(at, holds, |b| self.faults.note(b, false, touch));
    }

    fn guard(&mut self, instruction: Value, tests: &[Test]) {
        let b = Builder::before(instruction);
        let passes = tests.iter().map(|test| test.passes).reduce(|all, one| b.and(all, one));
        if let Some(passes) = passes.filter(|&passes| passes != Value::bool(true)) {
            let rest = instruction.next().expect("it ends no block").split_block();
            let (before, good) = (instruction.block(), instruction.split_block());
            before.terminator().erase();
            b.move_to(before);
            let bad = b.new_block();
            b.branch(passes, good, bad).weigh(ODDS, 1);
            b.move_to(bad);
            match tests {
                [test] => self.note_fault(&b, test),
                _ => {
                    tests.iter().for_each(|it| b.when(b.not(it.passes), || self.note_fault(&b, it)))
                }
            }
            if instruction.is_used() {
                let result = Builder::at_start(rest).phi(instruction.ty(), &[]);
                instruction.replace_uses_with(result);
                result.add_incoming(instruction, good);
                result.add_incoming(stand_in(&b, instruction), b.block());
            }
            b.jump(rest);
        }
        // The source of a copy comes last, and may be its destination too.
        tests.iter().rev().for_each(|test| self.use_shadow(instruction, test));
        tests.iter().rev().for_each(|test| self.tell_host(instruction, test));
    }

    fn use_shadow(&mut self, instruction: Value, test: &Test) {
        let (b, Test { access, shadow: Some(shadow), .. }) = (Builder::before(instruction), test)
        else {
            return;
        };
        if access.site.operation.writes() {
            shadow.note_write(&b, access);
        } else if access.site.operation == Operation::Read
            && !private::only_passes(instruction)
            && let Some(passes) = shadow.is_written(&b, access)
        {
            let test = self.as_other(test, Operation::UninitializedRead);
            seldom_unless(instruction, passes, |b| self.note_fault(b, &test));
        }
    }

    /// The same access, at a site with another operation.
    fn as_other(&mut self, test: &Test, operation: Operation) -> Test {
        let site = Site { operation, ..test.access.site.clone() };
        let access = Access { site: site.clone(), ..test.access };
        Test { access, site: self.number_site(site), shadow: None, ..*test }
    }

    fn tell_host(&mut self, instruction: Value, test: &Test) {
        let Test { access, origin, .. } = test;
        if !self.watches(*origin) {
            return;
        }
        // An exchange that fails only reads, so the host is told afterwards.
        let failure = instruction.is(Opcode::CmpXchg).then(|| self.as_other(test, Operation::Read));
        let at = instruction.next().filter(|_| failure.is_some()).unwrap_or(instruction);
        let is_watched =
            Builder::before(at).icmp(IntPredicate::Ne, origin.is_watched, Value::i64(0));
        before_if(at, is_watched, |b| {
            let touch = failure.iter().fold(self.touch(b, test), |success, failure| {
                b.select(b.extract_field(instruction, 1), success, self.touch(b, failure))
            });
            let [_, local, global] = self.barriers.map(|count| b.read(count));
            let barriers = b.or(local, b.shl(global, Value::i64(32)));
            let address = b.cast(Opcode::PtrToInt, access.pointer, Type::int(64));
            let stored = match instruction.opcode() {
                Some(Opcode::Store) => hash(b, instruction.operand(0)),
                Some(Opcode::Call) => match instruction.operand(1).ty().address_space() {
                    // The byte that is filled in, or the source of a copy.
                    None | Some(spir::GLOBAL | spir::CONSTANT) => hash(b, instruction.operand(1)),
                    // Work-items that run in turn have their own memory at one address.
                    Some(_) => Value::i64(UNKNOWN_VALUE as i64),
                },
                _ => Value::i64(0),
            };
            let base = b.sub(address, origin.offset);
            let words = [touch, access.size, barriers, stored, base];
            messages::send(self.module, b, messages::ACCESS, &words);
        });
    }

    /// Tells the host of a place that all of a group must reach, with the same hash of `arguments`.
    fn arrive(&mut self, at: Value, operation: Operation, arguments: Value) {
        let (b, [all, ..]) = (Builder::before(at), self.barriers);
        let site = Value::i64(self.add_site(accesses::site(at, operation)) as i64);
        let half = Value::i64(32);
        let folded = b.lshr(b.xor(arguments, b.shl(arguments, half)), half);
        let progress = b.or(b.shl(b.read(all), half), folded);
        messages::send(self.module, &b, messages::BARRIER, &[site, progress]);
        b.store(b.add(b.read(all), Value::i64(1)), all);
    }

    fn count_barrier(&mut self, call: Value, tells_host: bool) {
        let (b, [_, local, global]) = (Builder::before(call), self.barriers);
        let is_wait = call.callee().is_some_and(accesses::is_wait);
        // A wait has a mark that does so.
        if tells_host && !is_wait {
            self.arrive(call, Operation::Barrier, Value::i64(0));
        }
        let flags = if is_wait { Value::i64(3) } else { b.resize(call.operand(0), Type::int(64)) };
        let flag = |bit| b.and(b.lshr(flags, Value::i64(bit)), Value::i64(1));
        for (count, step) in [(local, flag(0)), (global, flag(1))] {
            b.store(b.add(b.read(count), step), count);
        }
    }

    fn report(&self, ret: Value) {
        let has_fault = self.faults.has_any(&Builder::before(ret));
        let send =
            |b: &Builder| messages::send(self.module, b, messages::FAULT, &self.faults.both(b));
        before_if(ret, has_fault, send).weigh(1, ODDS);
    }
}

/// Runs what `body` builds before an instruction, in the rare case that a condition fails.
fn seldom_unless(instruction: Value, holds: Value, body: impl FnOnce(&Builder)) {
    before_if(instruction, Builder::before(instruction).not(holds), body).weigh(1, ODDS);
}

/// The result of an access that is left out. An exchange succeeds, so that its loop ends.
fn stand_in(b: &Builder, access: Value) -> Value {
    let zero = access.ty().zero();
    if !access.is(Opcode::CmpXchg) {
        return zero;
    }
    b.insert_field(b.insert_field(zero, access.operand(1), 0), Value::bool(true), 1)
}
