//! The function of one work-item: its parameters stand for the primitives.

use std::mem::offset_of;

use trefoil_compiler::KernelInfo;
use trefoil_compiler::abi::{LaunchHeader, MAX_ALIGNMENT};
use trefoil_compiler::native::CPU_MAX_GROUP_SIZE;
use trefoil_llvm::{
    Attribute, Builder, Function, IntPredicate, Module, Opcode, Ordering, Place, Type, Value,
};

use super::ONE_THREAD;
use super::private::Frame;
use crate::passes::entry::{describe_block, load_invariant, offset_in_block};
use crate::passes::local;
use crate::{primitives, spir};

const GLOBAL_ID: [&str; 3] =
    ["__trefoil_global_id_x", "__trefoil_global_id_y", "__trefoil_global_id_z"];

#[derive(Clone, Copy)]
pub enum Parameter {
    Block,
    Local,
    /// The chunk's own arrays.
    Private,
    /// What the chunk keeps across barriers. It lies after all local and private memory.
    State,
    GroupX,
    GroupY,
    GroupZ,
    GlobalX,
    GlobalY,
    GlobalZ,
    /// The low halves of those.
    NarrowGlobalX,
    NarrowGlobalY,
    NarrowGlobalZ,
    /// The linear local id, after [`Item::take_linear_id`].
    LocalX,
    LocalY,
    LocalZ,
    SizeX,
    SizeY,
    Lane,
    /// If chunks are sub-groups: this one's number, and how many the group has.
    Chunk,
    Chunks,
    /// The work-items in the chunk.
    Count,
    /// As in the [`CpuRun`](trefoil_compiler::native::CpuRun).
    Streams,
    /// Where to go on: 0 for the start, or a number that an earlier call returned.
    Region,
}

use Parameter::*;

const GROUP: [Parameter; 3] = [GroupX, GroupY, GroupZ];
const GLOBAL: [Parameter; 3] = [GlobalX, GlobalY, GlobalZ];
const NARROW_GLOBAL: [Parameter; 3] = [NarrowGlobalX, NarrowGlobalY, NarrowGlobalZ];
const LOCAL: [Parameter; 3] = [LocalX, LocalY, LocalZ];

const CHUNK_QUERIES: [(&str, Parameter); 4] = [
    (primitives::CHUNK_ID, Chunk),
    (primitives::CHUNK_COUNT, Chunks),
    (primitives::CHUNK_SIZE, Count),
    (primitives::LANE, Lane),
];

/// What decides how a kernel can be run. [`CpuKernel`](trefoil_compiler::native::CpuKernel) explains most.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub uses_sub_groups: bool,
    pub calls_subroutines: bool,
    pub has_barriers: bool,
    pub cooperates: bool,
    pub observes_groups: bool,
    pub may_wait: bool,
    /// The dimension that has changed places with 0.
    pub lane_dimension: usize,
    pub required_row: Option<u32>,
}

/// A function of the [`Parameter`]s, which returns the region to run next.
#[derive(Clone, Copy)]
pub struct Item {
    pub function: Function,
}

/// Takes the library's place, so that a kernel that only asks for global ids is seen not to know its group.
pub fn define_global_id(module: &Module) {
    let Some(function) =
        module.function("_Z13get_global_idj").filter(|function| function.is_declaration())
    else {
        return;
    };
    let (b, dimension) = (Builder::at_end(function.append_block()), function.parameters()[0]);
    let id = (0..).zip(GLOBAL_ID).fold(Value::i64(0), |otherwise, (index, name)| {
        let id = b.call(primitives::declare_query(module, name, Type::int(64)), &[]);
        b.select(b.icmp(IntPredicate::Eq, dimension, Value::i32(index)), id, otherwise)
    });
    b.ret(Some(id));
}

/// The global id of a group's first work-item.
pub fn group_start(b: &Builder, block: Value, group: Value, dimension: usize) -> Value {
    let field = |start: usize, bits: u32| {
        let offset = start + dimension * bits as usize / 8;
        b.resize(
            load_invariant(b, Type::int(bits), b.offset_by(block, offset as u64)),
            Type::int(64),
        )
    };
    b.add(
        field(offset_of!(LaunchHeader, global_offset), 64),
        b.mul(group, field(offset_of!(LaunchHeader, local_size), 32)),
    )
}

impl Item {
    pub fn declare(module: &Module) -> Self {
        let mut types =
            [spir::CONSTANT, spir::LOCAL, spir::PRIVATE, spir::PRIVATE].map(Type::pointer).to_vec();
        types.resize(NarrowGlobalX as usize, Type::int(64));
        types.resize(Region as usize + 1, Type::int(32));
        let function = module.add_function("item", Type::int(32).function(&types));
        for id in [LocalX, LocalY, LocalZ, Lane, Chunk] {
            function.add_attribute(
                Place::Parameter(id as u32),
                Attribute::range(Type::int(32), 0..CPU_MAX_GROUP_SIZE.into()),
            );
        }
        Self { function }
    }

    /// What is returned after the last region. It compares higher than any.
    pub fn finished() -> Value {
        Value::i32(-1)
    }

    pub fn parameter(self, parameter: Parameter) -> Value {
        self.function.parameters()[parameter as usize]
    }

    pub fn frame(self) -> Frame {
        Frame {
            function: self.function,
            private: self.parameter(Private),
            lane: self.parameter(Lane),
        }
    }

    /// Takes an entry's body, and lowers the primitives that do not depend on the width.
    pub fn from_entry(
        module: &Module,
        entry: Function,
        info: &KernelInfo,
        sub_group_size: u32,
    ) -> (Self, Traits) {
        let item = Self::declare(module);
        describe_block(item.function, info);
        item.function.take_body(entry);
        entry.parameters()[0].replace_uses_with(item.parameter(Block));
        entry.erase();
        for instruction in item.function.instructions() {
            if instruction.is(Opcode::Ret) {
                Builder::before(instruction).ret(Some(Self::finished()));
                instruction.erase();
            }
        }

        use primitives::{SUB_GROUP_BALLOT, SUB_GROUP_BARRIER, SUB_GROUP_SHUFFLE, SUB_GROUP_SIZE};
        let uses_sub_groups =
            [SUB_GROUP_SIZE, SUB_GROUP_SHUFFLE, SUB_GROUP_BALLOT, SUB_GROUP_BARRIER]
                .into_iter()
                .chain(CHUNK_QUERIES.map(|(name, _)| name))
                .any(|name| !primitives::calls(module, item.function, name).is_empty());
        item.lower_ids(module);
        item.lower_sub_groups(module, sub_group_size);
        item.lower_space_queries(module);
        item.use_narrow_id();
        (item, Traits { uses_sub_groups, ..Traits::default() })
    }

    fn lower_ids(self, module: &Module) {
        let ids =
            [(primitives::GROUP_ID, GROUP), (primitives::LOCAL_ID, LOCAL), (GLOBAL_ID, GLOBAL)];
        let ids = ids.into_iter().flat_map(|(names, parameters)| names.into_iter().zip(parameters));
        for (name, parameter) in ids.chain(CHUNK_QUERIES) {
            primitives::lower(module, self.function, name, |_, _| Some(self.parameter(parameter)));
        }
    }

    /// For chunks that may span rows: derives all other ids from a linear one in `LocalX`.
    pub fn take_linear_id(self) {
        let b = Builder::at_start(self.function.entry());
        let [id, columns, rows] = [LocalX, SizeX, SizeY].map(|parameter| self.parameter(parameter));
        let old_id = b.freeze(id.ty().poison());
        id.replace_uses_with(old_id);
        let row = b.udiv(id, columns);
        let local = [b.urem(id, columns), b.urem(row, rows), b.udiv(row, rows)];
        for (dimension, local) in local.into_iter().enumerate() {
            let [group, old_global, old_narrow, old_local] =
                [GROUP, GLOBAL, NARROW_GLOBAL, LOCAL].map(|ids| self.parameter(ids[dimension]));
            let start = group_start(&b, self.parameter(Block), group, dimension);
            let global = b.add(start, b.resize(local, Type::int(64)));
            old_global.replace_uses_with(global);
            old_narrow.replace_uses_with(b.resize(global, Type::int(32)));
            if dimension == 0 { old_id } else { old_local }.replace_uses_with(local);
        }
    }

    fn lower_sub_groups(self, module: &Module, size: u32) {
        let lower = |name, emit: &dyn Fn(&Builder, &[Value]) -> Option<Value>| {
            primitives::lower(module, self.function, name, emit)
        };
        lower(primitives::SUB_GROUP_SIZE, &|_, _| Some(Value::i32(size as i32)));
        // Lanes run in lockstep, so only the compiler could reorder them.
        lower(primitives::SUB_GROUP_BARRIER, &|b, _| {
            b.fence(Ordering::LLVMAtomicOrderingAcquireRelease, ONE_THREAD);
            None
        });
        if size == 1 {
            lower(primitives::SUB_GROUP_SHUFFLE, &|_, arguments| Some(arguments[0]));
            lower(primitives::SUB_GROUP_BALLOT, &|b, arguments| {
                Some(b.resize(arguments[0], Type::int(64)))
            });
        }
    }

    fn lower_space_queries(self, module: &Module) {
        for (name, start, end) in
            [(primitives::IS_LOCAL, Local, Private), (primitives::IS_PRIVATE, Private, State)]
        {
            primitives::lower(module, self.function, name, |b, arguments| {
                let address = |pointer| b.cast(Opcode::PtrToInt, pointer, Type::int(64));
                let (start, end) = (address(self.parameter(start)), address(self.parameter(end)));
                Some(b.icmp(
                    IntPredicate::Ult,
                    b.sub(address(arguments[0]), start),
                    b.sub(end, start),
                ))
            });
        }
    }

    /// LLVM would turn `(long)(int)id` into shifts, in which the vectorizer cannot see that nothing wraps.
    fn use_narrow_id(self) {
        for (wide, narrow) in GLOBAL.into_iter().zip(NARROW_GLOBAL) {
            for user in self.parameter(wide).users() {
                if user.is(Opcode::Trunc) && user.ty() == Type::int(32) {
                    user.replace_with(self.parameter(narrow));
                }
            }
        }
    }

    /// To be called once the function is optimised. Returns the size of its `local` variables.
    pub fn finish(self, module: &Module, traits: &mut Traits) -> u64 {
        self.use_narrow_id();
        // Such a load can be repeated after a barrier, where another's result would have to be kept.
        for load in self
            .function
            .instructions()
            .into_iter()
            .filter(|&load| self.place_in_block(load).is_some())
        {
            load.set_metadata("invariant.load", Value::node(&[]));
        }

        let local_size = self.place_local_variables(module);

        let reads = |start: usize, end: usize| {
            reads_header(self.parameter(Block), 0, &(start as i64..end as i64))
        };
        let is_used = |parameter: &Parameter| self.parameter(*parameter).is_used();
        traits.has_barriers =
            !primitives::calls(module, self.function, primitives::BARRIER).is_empty();
        traits.cooperates = traits.has_barriers || traits.uses_sub_groups || is_used(&Local);
        // Such an order costs nothing, since one thread runs the whole group.
        let orders_group = |atomic: Value| {
            atomic.is_atomic()
                && atomic.sync_scope() == "workgroup"
                && (atomic.is(Opcode::CmpXchg)
                    || atomic.ordering() != Ordering::LLVMAtomicOrderingMonotonic)
        };
        traits.observes_groups = traits.cooperates
            || self.function.instructions().into_iter().any(orders_group)
            || GROUP.iter().chain(&LOCAL).any(is_used)
            || reads(offset_of!(LaunchHeader, group_count), offset_of!(LaunchHeader, work_dim));
        local_size
    }

    /// For a load from a fixed place in the launch block, that place.
    pub fn place_in_block(self, load: Value) -> Option<u64> {
        offset_in_block(self.function, load.is(Opcode::Load).then(|| load.operand(0))?)
            .map(u64::from)
    }

    /// Whether work-items that differ only in a dimension can tell.
    pub fn varies_along(self, dimension: usize) -> bool {
        [GLOBAL, NARROW_GLOBAL, LOCAL].iter().any(|ids| self.parameter(ids[dimension]).is_used())
    }

    /// Exchanges the parameters of dimension 0 and another.
    pub fn turn(self, dimension: usize) {
        for ids in [GROUP, GLOBAL, NARROW_GLOBAL, LOCAL] {
            let [x, y] = [ids[0], ids[dimension]].map(|parameter| self.parameter(parameter));
            let spare = Builder::at_start(self.function.entry()).freeze(x.ty().poison());
            x.replace_uses_with(spare);
            y.replace_uses_with(x);
            spare.replace_with(y);
        }
    }

    fn place_local_variables(self, module: &Module) -> u64 {
        let start = self.parameter(Local);
        let (variables, size) = local::lay_out(module, self.function);
        for local::Variable { address, offset, users } in variables {
            for user in users {
                user.replace_operand(address, |b| Some(b.offset_by(start, offset)));
            }
        }
        let dynamic = size.next_multiple_of(MAX_ALIGNMENT as u64);
        primitives::lower(module, self.function, primitives::DYNAMIC_LOCAL, |b, _| {
            Some(b.offset_by(start, dynamic))
        });
        size
    }
}

/// Whether a pointer `offset` bytes into the launch block may be used to read a part of the header.
fn reads_header(pointer: Value, offset: i64, part: &std::ops::Range<i64>) -> bool {
    pointer.users().into_iter().any(|user| {
        let layout = user.block().function().layout();
        match user.opcode() {
            Some(Opcode::Load) => {
                offset < part.end && part.start < offset + layout.store_size(user.ty()) as i64
            }
            Some(Opcode::Gep) => match user.gep_offsets(layout) {
                (constant, terms) if terms.is_empty() => {
                    reads_header(user, offset + constant, part)
                }
                (constant, _) => offset + constant < part.end,
            },
            _ => offset < part.end,
        }
    })
}
