//! Device-side enqueue.

use spirv::Op;
use trefoil_llvm::{Opcode, Type, Value};

use super::library::{Mangled, named, signed};
use super::site::{Emitted, Site};
use super::{Result, kernels, require};
use trefoil_passes::spir;

/// The bytes of an `ndrange_t`.
const RANGE_SIZE: u64 = 80;

impl Site<'_> {
    pub fn enqueue(&self) -> Emitted {
        let event = || self.operand(0).map(|event| named(event, "ocl_clkevent"));
        let int = |index| signed(self.int(index)?, true);
        let events = |index, qualifiers| {
            self.generic(index).map(|list| Mangled::named("ocl_clkevent").behind(list, qualifiers))
        };
        let (name, arguments) = match self.op() {
            Op::GetDefaultQueue => ("get_default_queue", vec![]),
            Op::CreateUserEvent => ("create_user_event", vec![]),
            Op::RetainEvent => ("retain_event", vec![event()?]),
            Op::ReleaseEvent => ("release_event", vec![event()?]),
            Op::IsValidEvent => ("is_valid_event", vec![event()?]),
            Op::SetUserEventStatus => ("set_user_event_status", vec![event()?, int(1)?]),
            Op::CaptureEventProfilingInfo => {
                let place = Mangled::void().behind(self.pointer(2)?, "");
                ("capture_event_profiling_info", vec![event()?, int(1)?, place])
            }
            Op::EnqueueMarker => {
                let (queue, count) = (named(self.operand(0)?, "ocl_queue"), self.int(1)?);
                (
                    "enqueue_marker",
                    vec![queue, signed(count, false)?, events(2, "K")?, events(3, "")?],
                )
            }
            Op::BuildNDRange => return self.build_range().map(Some),
            Op::EnqueueKernel => return self.enqueue_kernel().map(Some),
            _ => return self.block_query(),
        };
        self.call(name, self.result()?, &arguments).map(Some)
    }

    fn build_range(&self) -> Result<Value> {
        let Self { reader, b, instruction } = *self;
        let ty = reader.sized_type(instruction.result_type)?;
        require(reader.module.layout().size(ty) == RANGE_SIZE, "its result is no ndrange_t")?;
        let mut arguments = vec![b.variable(ty)];
        for index in 0..3 {
            arguments.push(self.store_private(self.operand_of(index, self.operand(0)?.ty())?)?);
        }
        let bytes = reader.module.layout().size(self.operand(0)?.ty());
        require([8, 16, 24].contains(&bytes), "its sizes are not 1, 2 or 3 of 64 bits")?;
        arguments.push(Value::i32(bytes as i32 / 8));
        self.call_plain("__build_ndrange", Type::void(), &arguments)?;
        self.load_private(arguments[0])
    }

    /// Producers pass the range or a pointer to it.
    fn range(&self, index: usize) -> Result<Value> {
        self.pointer(index).or_else(|_| self.store_private(self.operand(index)?))
    }

    /// The kernel that runs a block's function, as Clang passes it.
    fn block_kernel(&self, index: usize) -> Result<Value> {
        let function = self.reader.function(self.instruction.word(index)?)?;
        let name = format!("{}.block", function.name());
        let known = self.reader.module.function(&name);
        let kernel = known.map_or_else(|| kernels::wrap(self.reader, &name, function), Ok)?;
        kernel.make_internal();
        Ok(self.b.cast(Opcode::AddrSpaceCast, kernel.value(), Type::pointer(spir::GENERIC)))
    }

    fn enqueue_kernel(&self) -> Result<Value> {
        const FIRST_SIZE: usize = 10;
        let count = self.instruction.words_from(FIRST_SIZE).len();
        // Some producers give pointers to the sizes of local memory.
        let size = |index| match self.pointer(index) {
            Ok(pointer) => Ok(self.b.load(Type::int(64), pointer)),
            Err(_) => self.size(index),
        };
        let sizes: Vec<_> = (FIRST_SIZE..FIRST_SIZE + count).map(size).collect::<Result<_>>()?;
        let sizes = self.construct(Type::int(64).array(count as u64), &sizes)?;
        let arguments = [
            self.operand(0)?,
            self.range(2)?,
            self.int(3)?,
            self.generic(4)?,
            self.generic(5)?,
            self.block_kernel(6)?,
            self.generic(7)?,
            self.int(8)?,
            Value::i32(count as i32),
            self.store_private(sizes)?,
        ];
        self.call_plain("__enqueue_block", self.result()?, &arguments)
    }

    fn block_query(&self) -> Emitted {
        let (name, has_range) = match self.op() {
            Op::GetKernelWorkGroupSize => ("work_group_size", false),
            Op::GetKernelPreferredWorkGroupSizeMultiple => {
                ("preferred_work_group_size_multiple", false)
            }
            Op::GetKernelNDrangeSubGroupCount => ("sub_group_count_for_ndrange", true),
            Op::GetKernelNDrangeMaxSubGroupSize => ("max_sub_group_size_for_ndrange", true),
            _ => return Ok(None),
        };
        let first = usize::from(has_range);
        let mut arguments = Vec::from_iter(has_range.then(|| self.range(0)).transpose()?);
        arguments.extend([self.block_kernel(first)?, self.generic(first + 1)?]);
        self.call_plain(&format!("__get_kernel_{name}_impl"), self.result()?, &arguments).map(Some)
    }
}
