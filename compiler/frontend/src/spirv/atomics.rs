//! Atomics, fences and barriers. Scopes and semantics are values, which fold when they are constant.

use spirv::{MemorySemantics, Op};
use trefoil_llvm::{IntPredicate, Opcode, Type, Value};

use super::Result;
use super::library::{Argument, Mangled, named, signed};
use super::site::{Emitted, Site};
use trefoil_passes::spir::{self, ACQUIRE_RELEASE, RELAXED, SEQUENTIAL};

/// OpenCL C's `memory_scope` for each of SPIR-V's scopes, in four bits each.
const SCOPES: i32 = 0x0_4123;
/// The same with nothing below the device's scope.
const WIDE_SCOPES: i32 = 0x2_2223;

impl Site<'_> {
    pub fn synchronization(&self) -> Emitted {
        let value = || self.operand(3);
        let one = || self.resize(Value::i32(1), self.result()?);
        let (name, operand, is_signed) = match self.op() {
            Op::ControlBarrier => {
                let name = format!("{}_barrier", self.group_name(0)?);
                let arguments = [self.fence_flags(2)?, self.scope(1, SCOPES)?];
                return self.call(&name, Type::void(), &arguments).map(Some);
            }
            Op::MemoryBarrier => {
                // Producers give `mem_fence` the group's scope, where ours has the device's.
                let arguments = [self.fence_flags(1)?, self.order(1)?, self.scope(0, WIDE_SCOPES)?];
                return self.call("atomic_work_item_fence", Type::void(), &arguments).map(Some);
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                return self.compare_exchange().map(Some);
            }
            Op::AtomicLoad => ("load", None, true),
            Op::AtomicFlagTestAndSet => ("flag_test_and_set", None, true),
            Op::AtomicFlagClear => ("flag_clear", None, true),
            Op::AtomicStore => ("store", Some(value()?), true),
            Op::AtomicExchange => ("exchange", Some(value()?), true),
            Op::AtomicIIncrement => ("fetch_add", Some(one()?), true),
            Op::AtomicIDecrement => ("fetch_sub", Some(one()?), true),
            Op::AtomicIAdd | Op::AtomicFAddEXT => ("fetch_add", Some(value()?), true),
            Op::AtomicISub => ("fetch_sub", Some(value()?), true),
            Op::AtomicSMin | Op::AtomicFMinEXT => ("fetch_min", Some(value()?), true),
            Op::AtomicSMax | Op::AtomicFMaxEXT => ("fetch_max", Some(value()?), true),
            Op::AtomicUMin => ("fetch_min", Some(value()?), false),
            Op::AtomicUMax => ("fetch_max", Some(value()?), false),
            Op::AtomicAnd => ("fetch_and", Some(value()?), true),
            Op::AtomicOr => ("fetch_or", Some(value()?), true),
            Op::AtomicXor => ("fetch_xor", Some(value()?), true),
            _ => return Ok(None),
        };
        let ty = match (operand, self.op()) {
            (Some(operand), _) => operand.ty(),
            (None, Op::AtomicLoad) => self.result()?,
            (None, _) => Type::int(32),
        };
        let mut arguments = vec![self.object(ty, is_signed)?];
        if let Some(operand) = operand {
            let Argument(value, mangled) = signed(operand, is_signed)?;
            // Clang declares the value that is stored in an atomic_half as atomic too.
            let is_atomic = self.op() == Op::AtomicStore && ty == Type::float(16);
            arguments.push(Argument(value, if is_atomic { mangled.atomic() } else { mangled }));
        }
        arguments.extend([self.order(2)?, self.object_scope()?]);
        self.call(&format!("atomic_{name}_explicit"), self.result()?, &arguments).map(Some)
    }

    fn compare_exchange(&self) -> Result<Value> {
        let ty = self.result()?;
        let object = self.object(ty, true)?;
        let seen = self.store_private(self.operand_of(5, ty)?)?;
        let expected = match object.0.ty().address_space() {
            Some(spir::GENERIC) => self.b.cast(Opcode::AddrSpaceCast, seen, object.0.ty()),
            _ => seen,
        };
        let arguments = [
            object,
            Mangled::number(ty, true)?.behind(expected, ""),
            signed(self.operand_of(4, ty)?, true)?,
            self.order(2)?,
            self.order(3)?,
            self.object_scope()?,
        ];
        self.call("atomic_compare_exchange_strong_explicit", Type::bool(), &arguments)?;
        self.load_private(seen)
    }

    fn object(&self, ty: Type, is_signed: bool) -> Result<Argument> {
        let pointer = match self.pointer(0)?.ty().address_space() {
            Some(spir::PRIVATE) => self.generic(0)?,
            _ => self.pointer(0)?,
        };
        Ok(Mangled::number(ty, is_signed)?.atomic().behind(pointer, "V"))
    }

    /// Producers give OpenCL C 1's atomics the group's scope, even on global memory.
    fn object_scope(&self) -> Result<Argument> {
        let is_local = self.pointer(0)?.ty().address_space() == Some(spir::LOCAL);
        self.scope(1, if is_local { SCOPES } else { WIDE_SCOPES })
    }

    fn scope(&self, index: usize, table: i32) -> Result<Argument> {
        let b = self.b;
        let row = b.lshr(Value::i32(table), b.mul(self.int(index)?, Value::i32(4)));
        Ok(named(b.and(row, Value::i32(0xf)), "memory_scope"))
    }

    /// `then` if the semantics have any of these bits.
    fn when(
        &self,
        index: usize,
        bits: MemorySemantics,
        then: i32,
        otherwise: Value,
    ) -> Result<Value> {
        let found = self.b.and(self.int(index)?, Value::i32(bits.bits() as i32));
        let is_set = self.b.icmp(IntPredicate::Ne, found, Value::i32(0));
        Ok(self.b.select(is_set, Value::i32(then), otherwise))
    }

    fn order(&self, index: usize) -> Result<Argument> {
        use MemorySemantics as S;
        let ordered = S::ACQUIRE | S::RELEASE | S::ACQUIRE_RELEASE;
        let order = self.when(index, ordered, ACQUIRE_RELEASE, Value::i32(RELAXED))?;
        Ok(named(self.when(index, S::SEQUENTIALLY_CONSISTENT, SEQUENTIAL, order)?, "memory_order"))
    }

    fn fence_flags(&self, index: usize) -> Result<Argument> {
        use MemorySemantics as S;
        let flag = |memory, flag| self.when(index, memory, flag, Value::i32(0));
        let buffers = self.b.or(flag(S::WORKGROUP_MEMORY, 1)?, flag(S::CROSS_WORKGROUP_MEMORY, 2)?);
        signed(self.b.or(buffers, flag(S::IMAGE_MEMORY, 4)?), false)
    }
}
