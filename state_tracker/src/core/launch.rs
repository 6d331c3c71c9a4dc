//! The work of a kernel launch: its arguments as they were when it was enqueued.

use std::sync::Arc;

use bytemuck::bytes_of;
use opencl_sys::*;
use smallvec::SmallVec;
use trefoil_compiler::abi::{BufferArgument, LaunchHeader, LocalArgument, PrintfHeader};
use trefoil_compiler::{Argument, ArgumentKind};
use trefoil_pipe::{self as pipe, HostMemory, Resource, Screen, Transfer};

use super::kernel::next_local_offset;
use super::transfer::Operand;
use super::{
    Access, ArgumentValue, Grid, Kernel, KernelCode, Memory, MemoryKind, Queue, Work, limits,
};
use crate::error::Result;
use crate::os;

struct Launch {
    code: KernelCode,
    block: Vec<u8>,
    dynamic_local_size: usize,
    operands: Vec<(Operand, Access)>,
    resources: SmallVec<[Arc<dyn Resource>; 4]>,
    printf: Option<Printf>,
}

/// The buffer is made when the launch is recorded, so that queued launches hold none.
struct Printf {
    screen: Arc<dyn Screen>,
    /// What the kernel wrote, once it has finished.
    output: Option<HostMemory>,
}

/// There is no work in an empty grid.
pub fn new(
    queue: &Queue,
    kernel: &Kernel,
    grid: Grid,
    local: Option<[usize; 3]>,
) -> Result<Option<Box<dyn Work>>> {
    let (device, caps) = (&queue.device, queue.device.caps());
    let code = kernel.code_for(device)?;
    let info = code.info();
    let mut launch = Launch {
        code: code.clone(),
        block: vec![0; info.block_size as usize],
        dynamic_local_size: 0,
        operands: Vec::new(),
        resources: SmallVec::new(),
        printf: info.usage.prints.then(|| Printf { screen: device.screen.clone(), output: None }),
    };

    // Declared before the lock is taken, so that no object's last reference goes under it.
    let mut objects: SmallVec<[(&Argument, Arc<Memory>); 8]> = SmallVec::new();
    for (index, (argument, value)) in
        info.arguments.iter().zip(&*kernel.arguments.lock()).enumerate()
    {
        match value {
            ArgumentValue::Unset => return Err(kernel.bad_argument(index, "has not been set")),
            ArgumentValue::Bytes(bytes) => launch.put(argument, bytes),
            ArgumentValue::Local(size) => launch.put_local(argument, *size),
            ArgumentValue::Pointer(address) => launch.put_pointer(queue, argument, *address)?,
            ArgumentValue::Memory(memory) => {
                let memory = memory
                    .upgrade()
                    .ok_or_else(|| kernel.bad_argument(index, "has been released"))?;
                objects.push((argument, memory));
            }
        }
    }
    let local = grid.local_size(local, code, caps)?;
    let local_memory = info.usage.local_size.saturating_add(launch.dynamic_local_size as u64);
    ensure!(
        local_memory <= caps.max_local_size,
        CL_OUT_OF_RESOURCES,
        "{} needs {local_memory} bytes of local memory, and the device has {}",
        info.name,
        caps.max_local_size
    );
    if grid.is_empty() {
        return Ok(None);
    }

    launch.block[..size_of::<LaunchHeader>()].copy_from_slice(bytes_of(&grid.header(local, caps)?));
    launch.operands.reserve_exact(objects.len());
    for (argument, memory) in objects {
        launch.put_memory(queue, argument, memory)?;
    }
    if device.has_svm() && !device.uses_system_memory() {
        launch.resources.extend(queue.context.svm.resources(queue.domain)?);
    }
    Ok(Some(Box::new(launch)))
}

impl Launch {
    fn put(&mut self, argument: &Argument, bytes: &[u8]) {
        self.block[argument.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn put_local(&mut self, argument: &Argument, size: usize) {
        let offset = next_local_offset(self.dynamic_local_size);
        self.dynamic_local_size = offset.saturating_add(size);
        self.put(argument, bytes_of(&LocalArgument { offset: offset as u32 }));
    }

    fn put_pointer(&mut self, queue: &Queue, argument: &Argument, address: usize) -> Result<()> {
        if address == 0 {
            return Ok(());
        }
        let device = &queue.device;
        device.check_has_svm()?;
        let length = match queue.context.svm.bytes_from(address) {
            Some(length) => length,
            None if device.uses_system_memory() => isize::MAX as usize,
            None => bail!(
                CL_INVALID_OPERATION,
                "argument '{}' is not from clSVMAlloc, as {} requires",
                argument.name,
                device.name()
            ),
        };
        self.put(
            argument,
            bytes_of(&BufferArgument { address: address as u64, length: length as u64 }),
        );
        Ok(())
    }

    fn put_memory(
        &mut self,
        queue: &Queue,
        argument: &Argument,
        memory: Arc<Memory>,
    ) -> Result<()> {
        // A pointer to const does not count: the kernel may cast that away.
        let only_reads = match argument.kind {
            ArgumentKind::Constant => true,
            ArgumentKind::Image(_) => argument.access == Some(trefoil_compiler::Access::ReadOnly),
            _ => memory.flags.has_any(CL_MEM_READ_ONLY),
        };
        let (kind, length) = (memory.kind, memory.size as u64);
        let operand = Operand::whole(queue, memory)?;
        let address = operand.address();
        match kind {
            MemoryKind::Image(image) => self.put(argument, bytes_of(&image.argument(address))),
            _ => self.put(argument, bytes_of(&BufferArgument { address, length })),
        }
        self.resources.push(operand.resource().clone());
        self.operands.push((operand, if only_reads { Access::Read } else { Access::Modify }));
        Ok(())
    }
}

const PRINTF_HEADER_SIZE: usize = size_of::<PrintfHeader>();
const PRINTF_SIZE: usize = PRINTF_HEADER_SIZE + limits::PRINTF_BUFFER_SIZE;

impl Printf {
    fn empty_buffer(&self, context: &mut dyn pipe::Context) -> Result<Arc<dyn Resource>> {
        let buffer = self.screen.create_resource(PRINTF_SIZE)?;
        let header = PrintfHeader { used: 0, capacity: limits::PRINTF_BUFFER_SIZE as u32 };
        let layout = pipe::Layout::linear(0, PRINTF_HEADER_SIZE);
        context.fill(&buffer, layout, [PRINTF_HEADER_SIZE, 1, 1], bytes_of(&header))?;
        Ok(buffer)
    }

    fn collect(
        &mut self,
        context: &mut dyn pipe::Context,
        buffer: &Arc<dyn Resource>,
    ) -> Result<()> {
        self.output = buffer.host_memory();
        if self.output.is_none() {
            let copy = HostMemory::allocate(PRINTF_SIZE)?;
            context.read(&copy, buffer, Transfer::linear(0, 0, PRINTF_SIZE))?;
            self.output = Some(copy);
        }
        Ok(())
    }
}

impl Work for Launch {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        for (operand, access) in &self.operands {
            operand.acquire(*access)?;
        }
        let printf_buffer =
            self.printf.as_ref().map(|printf| printf.empty_buffer(context)).transpose()?;
        if let Some(buffer) = &printf_buffer {
            let field = std::mem::offset_of!(LaunchHeader, printf_buffer);
            self.block[field..][..size_of::<u64>()].copy_from_slice(bytes_of(&buffer.address()));
            self.resources.push(buffer.clone());
        }
        context.launch(pipe::Launch {
            program: &self.code.loaded.program,
            kernel: self.code.index,
            block: &self.block,
            dynamic_local_size: self.dynamic_local_size as u32,
            resources: &self.resources,
        })?;
        match self.printf.as_mut().zip(printf_buffer) {
            Some((printf, buffer)) => printf.collect(context, &buffer),
            None => Ok(()),
        }
    }

    fn complete(&mut self) {
        let Some(output) = self.printf.as_ref().and_then(|printf| printf.output.as_ref()) else {
            return;
        };
        let mut header = PrintfHeader::default();
        output.read(0, bytemuck::bytes_of_mut(&mut header));
        let mut records = vec![0; limits::PRINTF_BUFFER_SIZE.min(header.used as usize)];
        if !records.is_empty() {
            output.read(PRINTF_HEADER_SIZE, &mut records);
            os::print(&trefoil_compiler::printf::render(&records));
        }
    }
}
