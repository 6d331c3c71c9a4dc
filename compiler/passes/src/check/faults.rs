//! The variables in which a work-item keeps its least bad read and write, until it ends.
//!
//! Right code touches only a byte of flags. On the CPU all stay in memory, since a gang would
//! otherwise carry two words for each lane through every loop and barrier.

use trefoil_abi::check::Touch;
use trefoil_llvm::{Builder, IntPredicate, Type, Value};

pub struct Faults {
    /// A bit for each of `least` that has been set.
    flags: Value,
    least: [Value; 2],
    stay_in_memory: bool,
}

impl Faults {
    pub fn new(b: &Builder, stay_in_memory: bool) -> Self {
        let [flags, read, write] = [8, 64, 64].map(|bits| b.variable(Type::int(bits)));
        let this = Self { flags, least: [read, write], stay_in_memory };
        this.store(b, Type::int(8).zero(), flags);
        this
    }

    /// Takes in a [`Touch`].
    pub fn note(&self, b: &Builder, is_write: bool, touch: Value) {
        let (flags, slot) = (self.load(b, self.flags), usize::from(is_write));
        let least = b.intrinsic("llvm.umin", touch.ty(), &[self.least(b, flags, slot), touch]);
        self.store(b, least, self.least[slot]);
        self.store(b, b.or(flags, bit(slot)), self.flags);
    }

    pub fn has_any(&self, b: &Builder) -> Value {
        b.icmp(IntPredicate::Ne, self.load(b, self.flags), Type::int(8).zero())
    }

    pub fn both(&self, b: &Builder) -> [Value; 2] {
        let flags = self.load(b, self.flags);
        [0, 1].map(|slot| self.least(b, flags, slot))
    }

    fn least(&self, b: &Builder, flags: Value, slot: usize) -> Value {
        let is_set = b.icmp(IntPredicate::Ne, b.and(flags, bit(slot)), Type::int(8).zero());
        b.select(is_set, self.load(b, self.least[slot]), Value::i64(Touch::NONE as i64))
    }

    fn load(&self, b: &Builder, variable: Value) -> Value {
        let load = b.read(variable);
        load.set_volatile(self.stay_in_memory);
        load
    }

    fn store(&self, b: &Builder, value: Value, variable: Value) {
        b.store(value, variable).set_volatile(self.stay_in_memory);
    }
}

fn bit(slot: usize) -> Value {
    Type::int(8).constant(1 << slot)
}
