//! What work-groups and sub-groups do together, and pipes.

use spirv::{AccessQualifier, GroupOperation, Op, Scope};
use trefoil_llvm::{Type, Value};

use super::Result;
use super::instruction::choice;
use super::library::{Argument, Mangled, named, signed};
use super::site::{Emitted, Site};

impl Site<'_> {
    /// How the functions for an operand's execution scope begin.
    pub fn group_name(&self, index: usize) -> Result<&'static str> {
        let scope = self.reader.number(self.instruction.word(index)?)?;
        match choice(scope as u32, Scope::from_u32)? {
            Scope::Workgroup => Ok("work_group"),
            Scope::Subgroup => Ok("sub_group"),
            other => Err(format!("nothing runs together in the scope {other:?}")),
        }
    }

    fn read_clock(&self) -> Result<Value> {
        let is_device =
            self.reader.number(self.instruction.word(0)?)? as u32 == Scope::Device as u32;
        let scope = if is_device { "device" } else { self.group_name(0)? };
        let (halves, ty) = match self.result()?.lanes() {
            1 => ("", Type::int(64)),
            _ => ("hilo_", Type::int(32).vector(2)),
        };
        self.call(&format!("clock_read_{halves}{scope}"), ty, &[])
    }

    pub fn group(&self) -> Emitted {
        use Op::*;
        let value = || self.data(1, true);
        let unsigned = |index| signed(self.int(index)?, false);
        let mask = |index| signed(self.operand(index)?, false);
        let (name, arguments) = match self.op() {
            GroupAsyncCopy => return self.async_copy().map(Some),
            ReadClockKHR => return self.read_clock().map(Some),
            GroupWaitEvents => {
                let events = Mangled::named("ocl_event").behind(self.generic(2)?, "");
                let arguments = [signed(self.int(1)?, true)?, events];
                return self.call("wait_group_events", Type::void(), &arguments).map(Some);
            }
            GroupAll => ("all", vec![value()?]),
            GroupAny => ("any", vec![value()?]),
            GroupBroadcast if self.group_name(0)? == "work_group" => {
                let ids = self.components(self.integer(2)?).into_iter();
                let ids = ids.map(|id| signed(self.b.resize(id, Type::int(64)), false));
                ("broadcast", [value()].into_iter().chain(ids).collect::<Result<_>>()?)
            }
            GroupBroadcast | GroupNonUniformBroadcast => {
                ("broadcast", vec![value()?, unsigned(2)?])
            }
            GroupNonUniformElect => ("elect", vec![]),
            GroupNonUniformAll => ("non_uniform_all", vec![value()?]),
            GroupNonUniformAny => ("non_uniform_any", vec![value()?]),
            GroupNonUniformAllEqual => ("non_uniform_all_equal", vec![value()?]),
            GroupNonUniformBroadcastFirst => ("broadcast_first", vec![value()?]),
            GroupNonUniformBallot => ("ballot", vec![value()?]),
            GroupNonUniformInverseBallot => ("inverse_ballot", vec![mask(1)?]),
            GroupNonUniformBallotBitExtract => ("ballot_bit_extract", vec![mask(1)?, unsigned(2)?]),
            GroupNonUniformBallotFindLSB => ("ballot_find_lsb", vec![mask(1)?]),
            GroupNonUniformBallotFindMSB => ("ballot_find_msb", vec![mask(1)?]),
            GroupNonUniformBallotBitCount => {
                let name = match self.instruction.choice(1, GroupOperation::from_u32)? {
                    GroupOperation::InclusiveScan => "ballot_inclusive_scan",
                    GroupOperation::ExclusiveScan => "ballot_exclusive_scan",
                    _ => "ballot_bit_count",
                };
                (name, vec![mask(2)?])
            }
            GroupNonUniformShuffle => ("shuffle", vec![value()?, unsigned(2)?]),
            GroupNonUniformShuffleXor => ("shuffle_xor", vec![value()?, unsigned(2)?]),
            GroupNonUniformShuffleUp => ("shuffle_up", vec![value()?, unsigned(2)?]),
            GroupNonUniformShuffleDown => ("shuffle_down", vec![value()?, unsigned(2)?]),
            GroupNonUniformRotateKHR => {
                let delta = signed(self.int(2)?, true)?;
                match self.instruction.operands.len() {
                    3 => ("rotate", vec![value()?, delta]),
                    _ => ("clustered_rotate", vec![value()?, delta, unsigned(3)?]),
                }
            }
            _ => return self.reduction(),
        };
        self.call_group(name, &arguments).map(Some)
    }

    /// OpenCL C has `int` where SPIR-V has booleans.
    fn data(&self, index: usize, is_signed: bool) -> Result<Argument> {
        let value = self.operand(index)?;
        match value.ty().element() == Type::bool() {
            true => signed(self.b.resize(value, value.ty().with_element(Type::int(32))), true),
            false => signed(value, is_signed),
        }
    }

    fn call_group(&self, name: &str, arguments: &[Argument]) -> Result<Value> {
        let (name, ty) = (format!("{}_{name}", self.group_name(0)?), self.result()?);
        if ty.element() != Type::bool() {
            return self.call(&name, ty, arguments);
        }
        Ok(self.is_not_zero(self.call(&name, ty.with_element(Type::int(32)), arguments)?))
    }

    fn reduction(&self) -> Emitted {
        use Op::*;
        let (operation, is_signed) = match self.op() {
            GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => ("add", true),
            GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => {
                ("mul", true)
            }
            GroupSMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformFMin => ("min", true),
            GroupSMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformFMax => ("max", true),
            GroupUMin | GroupNonUniformUMin => ("min", false),
            GroupUMax | GroupNonUniformUMax => ("max", false),
            GroupBitwiseAndKHR | GroupLogicalAndKHR | GroupNonUniformBitwiseAnd => ("and", true),
            GroupBitwiseOrKHR | GroupLogicalOrKHR | GroupNonUniformBitwiseOr => ("or", true),
            GroupBitwiseXorKHR | GroupLogicalXorKHR | GroupNonUniformBitwiseXor => ("xor", true),
            GroupNonUniformLogicalAnd => ("logical_and", true),
            GroupNonUniformLogicalOr => ("logical_or", true),
            GroupNonUniformLogicalXor => ("logical_xor", true),
            _ => return Ok(None),
        };
        let is_uniform = !(GroupNonUniformIAdd..=GroupNonUniformLogicalXor).contains(&self.op());
        let some = if is_uniform { "" } else { "non_uniform_" };
        let mut arguments = vec![self.data(2, is_signed)?];
        let name = match self.instruction.choice(1, GroupOperation::from_u32)? {
            GroupOperation::Reduce => format!("{some}reduce_{operation}"),
            GroupOperation::InclusiveScan => format!("{some}scan_inclusive_{operation}"),
            GroupOperation::ExclusiveScan => format!("{some}scan_exclusive_{operation}"),
            GroupOperation::ClusteredReduce => {
                arguments.push(signed(self.int(3)?, false)?);
                format!("clustered_reduce_{operation}")
            }
            other => return Err(format!("the device lacks {other:?}")),
        };
        self.call_group(&name, &arguments).map(Some)
    }

    fn async_copy(&self) -> Result<Value> {
        let element = Mangled::number(self.pointee(1)?, true)?;
        let arguments = [
            element.clone().behind(self.pointer(1)?, ""),
            element.behind(self.pointer(2)?, "K"),
            signed(self.size(3)?, false)?,
            signed(self.size(4)?, false)?,
            named(self.operand_of(5, self.result()?)?, "ocl_event"),
        ];
        self.call("async_work_group_strided_copy", self.result()?, &arguments)
    }

    /// Clang's functions take the operands in the same order.
    pub fn pipe(&self) -> Emitted {
        let for_group = |name| self.group_name(0).map(|group| (format!("{group}_{name}"), 1));
        let query = |name| -> Result<_> {
            let reads = self.type_of(0)?.word(0)? == AccessQualifier::ReadOnly as u32;
            Ok((format!("get_pipe_{name}_packets_{}", if reads { "ro" } else { "wo" }), 0))
        };
        let (name, first) = match self.op() {
            Op::IsValidReserveId => {
                let id = named(self.operand(0)?, "ocl_reserveid");
                return self.call("is_valid_reserve_id", Type::bool(), &[id]).map(Some);
            }
            Op::ReadPipe => ("read_pipe_2".into(), 0),
            Op::WritePipe => ("write_pipe_2".into(), 0),
            Op::ReservedReadPipe => ("read_pipe_4".into(), 0),
            Op::ReservedWritePipe => ("write_pipe_4".into(), 0),
            Op::ReserveReadPipePackets => ("reserve_read_pipe".into(), 0),
            Op::ReserveWritePipePackets => ("reserve_write_pipe".into(), 0),
            Op::CommitReadPipe => ("commit_read_pipe".into(), 0),
            Op::CommitWritePipe => ("commit_write_pipe".into(), 0),
            Op::GroupReserveReadPipePackets => for_group("reserve_read_pipe")?,
            Op::GroupReserveWritePipePackets => for_group("reserve_write_pipe")?,
            Op::GroupCommitReadPipe => for_group("commit_read_pipe")?,
            Op::GroupCommitWritePipe => for_group("commit_write_pipe")?,
            Op::GetNumPipePackets => query("num")?,
            Op::GetMaxPipePackets => query("max")?,
            _ => return Ok(None),
        };
        self.call_plain(&format!("__{name}"), self.result()?, &self.operands_from(first)?).map(Some)
    }
}
