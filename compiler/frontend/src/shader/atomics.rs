//! Atomics, barriers and fences. A shader's atomics are relaxed.

use naga::{AtomicFunction, Barrier, Scalar, ScalarKind};
use trefoil_llvm::{Type, Value};

use super::kernel::Kernel;
use super::memory::Place;
use super::{Fault, Result, types};
use crate::mangling::{Argument, Mangled, named, signed};
use trefoil_passes::spir::{self, ACQUIRE_RELEASE, RELAXED};

// OpenCL C's numbers for them.
const GROUP_SCOPE: i32 = 1;
const DEVICE_SCOPE: i32 = 2;
const LOCAL_FENCE: i32 = 1;
const GLOBAL_FENCE: i32 = 2;

impl Kernel<'_> {
    /// Gives the old value. Out of bounds, that is zero.
    pub fn atomic(
        &self,
        function: AtomicFunction,
        place: Place,
        scalar: Scalar,
        value: Value,
    ) -> Result<Value> {
        let name = match function {
            AtomicFunction::Add => "fetch_add",
            AtomicFunction::Subtract => "fetch_sub",
            AtomicFunction::And => "fetch_and",
            AtomicFunction::ExclusiveOr => "fetch_xor",
            AtomicFunction::InclusiveOr => "fetch_or",
            AtomicFunction::Min => "fetch_min",
            AtomicFunction::Max => "fetch_max",
            AtomicFunction::Exchange { .. } => "exchange",
        };
        self.check(place, scalar.width.into(), true);
        self.guard_value(place, value.ty(), || self.atomic_call(name, place, scalar, Some(value)))
    }

    /// As [`Self::atomic`].
    pub fn compare_swap(&self, place: Place, expected: Value, value: Value) -> Result<Value> {
        let object = Mangled::number(value.ty(), true)?.behind(shared_address(place)?, "V");
        let arguments = [object, signed(expected, true)?, signed(value, true)?];
        self.check(place, self.module.layout().size(value.ty()) as u32, true);
        self.guard_value(place, value.ty(), || self.call("atom_cmpxchg", value.ty(), &arguments))
    }

    /// Checks no bounds.
    pub fn atomic_call(
        &self,
        name: &str,
        place: Place,
        scalar: Scalar,
        operand: Option<Value>,
    ) -> Result<Value> {
        let (ty, is_signed) = (types::scalar(scalar), scalar.kind == ScalarKind::Sint);
        let object = Mangled::number(ty, is_signed)?.atomic().behind(shared_address(place)?, "V");
        let mut arguments = vec![object];
        arguments.extend(operand.map(|operand| signed(operand, is_signed)).transpose()?);
        let scope = if place.space() == spir::LOCAL { GROUP_SCOPE } else { DEVICE_SCOPE };
        arguments.extend(ordering(RELAXED, scope));
        let result = if name == "store" { Type::void() } else { ty };
        self.call(&format!("atomic_{name}_explicit"), result, &arguments)
    }

    pub fn barrier(&self, memory: Barrier) -> Result<()> {
        if memory == Barrier::SUB_GROUP {
            return Err(Fault::unsupported("sub-group operations"));
        }
        let flags = signed(Value::i32(LOCAL_FENCE | GLOBAL_FENCE), false)?;
        self.call("barrier", Type::void(), &[flags]).map(drop)
    }

    pub fn fence(&self, memory: Barrier) -> Result<()> {
        let flags = LOCAL_FENCE | if memory.contains(Barrier::STORAGE) { GLOBAL_FENCE } else { 0 };
        let [order, scope] = ordering(ACQUIRE_RELEASE, DEVICE_SCOPE);
        let arguments = [signed(Value::i32(flags), false)?, order, scope];
        self.call("atomic_work_item_fence", Type::void(), &arguments).map(drop)
    }
}

fn ordering(order: i32, scope: i32) -> [Argument; 2] {
    [named(Value::i32(order), "memory_order"), named(Value::i32(scope), "memory_scope")]
}

fn shared_address(place: Place) -> Result<Value> {
    match place.space() {
        spir::GLOBAL | spir::LOCAL => Ok(place.address),
        _ => Err(misplaced_atomic()),
    }
}

fn misplaced_atomic() -> Fault {
    "an atomic must be an integer in a writable buffer or in shared memory".to_owned().into()
}
