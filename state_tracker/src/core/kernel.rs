//! A kernel object: one function of a program, and the arguments for its next launch.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use smallvec::SmallVec;
use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_abi::{Argument, ArgumentKind, KernelInfo};
use trefoil_util::sync::Mutex;

use super::program::{Loaded, no_executable};
use super::{Device, Memory, MemoryKind, Program};
use crate::error::Result;
use crate::object::Header;

#[repr(C)]
pub struct Kernel {
    pub header: Header,
    pub program: Arc<Program>,
    /// The kernel's code for each of the program's devices that has a build.
    codes: Vec<Option<KernelCode>>,
    /// Any one of `codes`, since they all agree on the name and the arguments.
    definition: KernelCode,
    pub(super) arguments: Mutex<Vec<ArgumentValue>>,
    pub indirect: Mutex<Indirect>,
}

/// What the application says that a kernel reaches by pointers which are no arguments. All SVM
/// goes without saying.
#[derive(Clone, Default)]
pub struct Indirect {
    /// The settings that ask for some unified shared memory. Any of them gives the kernel all.
    pub usm_settings: BTreeSet<cl_kernel_exec_info>,
    /// Device addresses within buffers.
    pub addresses: Vec<u64>,
}

/// A kernel as it was built for one device.
#[derive(Clone)]
pub struct KernelCode {
    pub(super) loaded: Arc<Loaded>,
    pub(super) index: usize,
}

#[derive(Clone)]
pub enum ArgumentValue {
    Unset,
    /// A value that goes into the kernarg segment as it is.
    Bytes(SmallVec<[u8; 16]>),
    /// A memory object. The reference is weak, as the specification lets a kernel hold none to its
    /// arguments.
    Memory(Weak<Memory>),
    /// A sampler, as its [driver objects](super::Sampler::objects).
    Sampler(Arc<[Arc<dyn trefoil_pipe::Sampler>]>),
    /// An address in shared virtual memory, or null.
    Pointer(usize),
    /// A pointer that need not lead anywhere. It may be into the heap, or a buffer's device address.
    AnyPointer(usize),
    /// The size of a `local` argument.
    Local(usize),
}

impl ArgumentValue {
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::Bytes(SmallVec::from_slice(bytes))
    }
}

impl KernelCode {
    pub fn info(&self) -> &KernelInfo {
        &self.loaded.kernels[self.index]
    }

    /// Another kernel of the same program.
    pub(super) fn sibling(&self, index: usize) -> Self {
        Self { loaded: self.loaded.clone(), index }
    }

    pub fn max_group_size(&self) -> usize {
        self.loaded.program.max_threads_per_block(self.index) as usize
    }

    pub fn required_group_size(&self) -> Option<[usize; 3]> {
        self.info().required_local_size.map(|size| size.map(|side| side as usize))
    }

    pub fn required_sub_groups(&self) -> Option<usize> {
        self.info().required_sub_groups.map(|count| count as usize)
    }

    pub fn sub_group_size(&self) -> usize {
        self.info().usage.sub_group_size.max(1) as usize
    }

    pub fn preferred_group_size(&self) -> usize {
        self.loaded.program.preferred_threads_per_block(self.index) as usize
    }

    pub fn simd_width(&self) -> usize {
        self.info().usage.simd_width.max(1) as usize
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let executables = program.attach_kernel();
        let (definition, codes) =
            find(&executables, name).inspect_err(|_| program.detach_kernel())?;
        codes.iter().flatten().for_each(|code| code.loaded.program.prepare(code.index));
        let arguments = vec![ArgumentValue::Unset; definition.info().arguments.len()];
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            program: program.clone(),
            codes,
            definition,
            arguments: Mutex::new(arguments),
            indirect: Mutex::default(),
        }))
    }

    /// Another object for the same kernel, with the same arguments.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let copy = Self::new(&self.program, self.info().name.as_bytes())?;
        copy.arguments.lock().clone_from(&self.arguments.lock());
        copy.indirect.lock().clone_from(&self.indirect.lock());
        Ok(copy)
    }

    pub fn info(&self) -> &KernelInfo {
        self.definition.info()
    }

    /// Finds the code for a device. A sub-device with no build of its own uses its parent's.
    pub fn code_for(&self, device: &Device) -> Result<&KernelCode> {
        let devices = &self.program.devices;
        let code =
            device.lineage().find_map(|device| self.codes[device.index_in(devices)?].as_ref());
        code.ok_or_else(|| {
            error!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "the program has not been built for {}",
                device.name()
            )
        })
    }

    pub fn argument(&self, index: cl_uint) -> Result<&Argument> {
        let KernelInfo { name, arguments, .. } = self.info();
        arguments.get(index as usize).ok_or_else(|| {
            error!(
                CL_INVALID_ARG_INDEX,
                "{name} has {} arguments, and none with index {index}",
                arguments.len()
            )
        })
    }

    /// Sets an argument. The caller has checked `index`, and that `value` suits the argument.
    pub fn set_argument(&self, index: cl_uint, value: ArgumentValue) {
        self.arguments.lock()[index as usize] = value;
    }

    /// Checks that a memory object suits an argument that takes one.
    pub fn memory_value(&self, argument: &Argument, memory: &Arc<Memory>) -> Result<ArgumentValue> {
        self.program.context.check_owns(memory)?;
        match (argument.kind, memory.kind) {
            (ArgumentKind::Global, MemoryKind::Buffer) => ensure!(
                argument.is_const || !memory.flags.has_any(CL_MEM_IMMUTABLE_EXT),
                CL_INVALID_ARG_VALUE,
                "the buffer is immutable, and '{}' does not point to const",
                argument.name
            ),
            (ArgumentKind::Constant, MemoryKind::Buffer)
            | (ArgumentKind::Pipe, MemoryKind::Pipe { .. }) => {}
            (ArgumentKind::Image(kind), MemoryKind::Image(image)) if image.kind() == kind => {
                image.check_access(
                    memory.flags,
                    argument.access.unwrap_or(trefoil_abi::Access::ReadOnly),
                )?;
            }
            _ => bail!(
                CL_INVALID_MEM_OBJECT,
                "the memory object does not suit the argument '{} {}'",
                argument.type_name,
                argument.name
            ),
        }
        Ok(ArgumentValue::Memory(Arc::downgrade(memory)))
    }

    /// The bytes that a group needs for the `local` arguments as they are now. The sum saturates.
    pub fn dynamic_local_size(&self) -> usize {
        self.arguments.lock().iter().fold(0, |end, value| match value {
            ArgumentValue::Local(size) => next_local_offset(end).saturating_add(*size),
            _ => end,
        })
    }

    pub fn check_arguments_are_set(&self) -> Result<()> {
        let unset =
            self.arguments.lock().iter().position(|value| matches!(value, ArgumentValue::Unset));
        unset.map_or(Ok(()), |index| Err(self.bad_argument(index, "has not been set")))
    }

    pub(super) fn bad_argument(&self, index: usize, fault: &str) -> crate::error::Error {
        let KernelInfo { name, arguments, .. } = self.info();
        error!(
            CL_INVALID_KERNEL_ARGS,
            "argument {index} ('{}') of {name} {fault}", arguments[index].name
        )
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.detach_kernel();
    }
}

/// Where a `local` argument starts, if the one before it ends at `end`. The result saturates.
pub(super) fn next_local_offset(end: usize) -> usize {
    end.checked_next_multiple_of(MAX_ALIGNMENT).unwrap_or(usize::MAX)
}

fn find(
    executables: &[Option<Arc<Loaded>>],
    name: &[u8],
) -> Result<(KernelCode, Vec<Option<KernelCode>>)> {
    let built = executables.iter().flatten().count();
    if built == 0 {
        return Err(no_executable());
    }
    let find_in =
        |loaded: &Arc<Loaded>| loaded.codes().find(|it| it.info().name.as_bytes() == name);
    let codes: Vec<_> = executables.iter().map(|loaded| find_in(loaded.as_ref()?)).collect();
    let name = String::from_utf8_lossy(name);
    let Some(first) = codes.iter().flatten().next() else {
        bail!(CL_INVALID_KERNEL_NAME, "the program has no kernel '{name}'");
    };
    let signature = |code: &KernelCode| -> Vec<_> {
        code.info()
            .arguments
            .iter()
            .map(|argument| (argument.kind, argument.type_name.clone()))
            .collect()
    };
    ensure!(
        codes.iter().flatten().filter(|code| signature(code) == signature(first)).count() == built,
        CL_INVALID_KERNEL_DEFINITION,
        "the kernel '{name}' is not the same on all devices"
    );
    Ok((first.clone(), codes))
}
