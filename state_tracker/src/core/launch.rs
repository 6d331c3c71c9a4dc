//! The work of a kernel launch: its arguments as they were when it was enqueued.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::bytes_of;
use opencl_sys::*;
use smallvec::SmallVec;
use trefoil_abi::check::{Extent, OTHER_ALLOCATIONS};
use trefoil_abi::launch::BufferArgument;
use trefoil_abi::{Argument, ArgumentKind};
use trefoil_pipe::{self as pipe, ResourceSet, ResourceUse};

use super::check::Watcher;
use super::children::Children;
use super::hostcall::{Hostcalls, Listener};
use super::kernarg::Kernarg;
use super::specializer::{Specializers, Trial};
use super::transfer::Operand;
use super::{
    Access, ArgumentValue, Context, Device, Grid, Haste, Indirect, Kernel, KernelCode, Memory,
    Queue, Users, Work,
};
use crate::error::Result;
use crate::object::Object;

type Operands = Vec<(Operand, Access)>;

pub struct Launch {
    code: KernelCode,
    kernarg: Kernarg,
    /// The device and the handle of its default queue, if the kernel enqueues.
    enqueuer: Option<(Arc<Device>, usize)>,
    pub(super) operands: Operands,
    resources: SmallVec<[ResourceUse; 4]>,
    /// What [`heap_of`] gave when it was enqueued.
    heap: Option<(Arc<Context>, usize)>,
    pub(super) reaches_usm: bool,
    users: Vec<Arc<Users>>,
    /// The device and its queue's way to the host, if the kernel prints or traps.
    hostcalls: Option<(Arc<Device>, Arc<Hostcalls>)>,
    /// The receiver of the kernel's messages. It is made when the launch is recorded, so that
    /// queued launches hold none.
    listener: Option<Listener>,
    trial: Option<Box<Trial>>,
    /// If the kernel is checked, its buffers by their arguments' indices.
    buffers: Vec<(usize, Arc<Memory>)>,
}

/// Checks a launch and captures its arguments. It gives no work for an empty grid.
pub fn new(
    queue: &Queue,
    kernel: &Kernel,
    grid: Grid,
    local: Option<[usize; 3]>,
) -> Result<Option<Box<dyn Work>>> {
    Ok(Launch::new(queue, kernel, grid, local)?.map(|launch| launch as _))
}

/// The context and the device's domain, if a kernel may reach all of the heap through a GPU's driver.
pub(super) fn heap_of(queue: &Queue, reaches_usm: bool) -> Option<(&Arc<Context>, usize)> {
    let Queue { device, context, domain, .. } = queue;
    (device.has_svm() && !device.uses_system_memory() && (reaches_usm || context.heap.has_svm()))
        .then_some((context, *domain))
}

/// Brings the device what kernels use, and gives [what else they reach](pipe::Launch::indirect).
pub(super) fn acquire(
    operands: &[(Operand, Access)],
    heap: Option<(&Arc<Context>, usize)>,
) -> Result<Option<ResourceSet>> {
    for (operand, access) in operands {
        operand.acquire(*access)?;
    }
    heap.map(|(context, domain)| context.heap.open_to(domain)).transpose()
}

impl Launch {
    pub(super) fn new(
        queue: &Queue,
        kernel: &Kernel,
        grid: Grid,
        local: Option<[usize; 3]>,
    ) -> Result<Option<Box<Self>>> {
        let (device, caps) = (&queue.device, queue.device.caps());
        let code = kernel.code_for(device)?;
        let info = code.info();
        let mut launch = Launch {
            code: code.clone(),
            kernarg: Kernarg::new(code),
            enqueuer: info.enqueues.then(|| {
                let default = queue.context.default_device_queue(device);
                (device.clone(), default.map_or(0, |queue| queue.handle() as usize))
            }),
            operands: Vec::new(),
            resources: code
                .loaded
                .variables
                .resource
                .iter()
                .cloned()
                .map(ResourceUse::any)
                .collect(),
            hostcalls: info.usage.calls_host.then(|| (device.clone(), queue.hostcalls.clone())),
            heap: None,
            reaches_usm: false,
            users: Vec::new(),
            listener: None,
            trial: None,
            buffers: Vec::new(),
        };

        // This is declared before the lock is taken, so that no object's last reference goes under it.
        let mut objects: SmallVec<[(&Argument, Arc<Memory>); 8]> = SmallVec::new();
        let mut pointers: SmallVec<[(&Argument, usize); 8]> = SmallVec::new();
        for (index, (argument, value)) in
            info.arguments.iter().zip(&*kernel.arguments.lock()).enumerate()
        {
            match value {
                ArgumentValue::Unset => return Err(kernel.bad_argument(index, "has not been set")),
                ArgumentValue::Bytes(bytes) => launch.kernarg.put(argument, bytes),
                ArgumentValue::Local(size) => launch.kernarg.put_local(argument, *size),
                ArgumentValue::Sampler(objects) => {
                    launch.kernarg.put_sampler(argument, &objects[queue.domain])
                }
                ArgumentValue::Pointer(address) => {
                    check_svm_pointer(queue, argument, *address)?;
                    pointers.push((argument, *address));
                }
                ArgumentValue::AnyPointer(address) => pointers.push((argument, *address)),
                ArgumentValue::Memory(memory) => {
                    let memory = memory
                        .upgrade()
                        .ok_or_else(|| kernel.bad_argument(index, "has been released"))?;
                    objects.push((argument, memory));
                }
            }
        }
        let local = grid.local_size(local, code, caps)?;
        launch.kernarg.check_memory(code, caps)?;
        if grid.is_empty() {
            return Ok(None);
        }

        launch.kernarg.set_header(grid.header(local, caps)?);
        launch.operands.reserve_exact(objects.len());
        for (argument, memory) in objects {
            launch.put_memory(queue, argument, memory)?;
        }
        let Indirect { usm_settings, addresses } = kernel.indirect.lock().clone();
        let mut others = Vec::new();
        for address in addresses {
            others.extend(launch.reach_buffer(queue, address, false, false)?);
        }
        if info.checks.is_some() {
            others.extend(queue.context.heap.ranges(OTHER_ALLOCATIONS));
            for (object, range) in (info.arguments.len()..).zip(others) {
                launch.kernarg.set_extent(object, extent_of(&range, range.start));
            }
        }
        let (context, reaches_usm) = (&queue.context, !usm_settings.is_empty());
        for (argument, address) in pointers {
            launch.put_pointer(queue, argument, address)?;
        }
        if reaches_usm {
            launch.users = vec![context.heap.users.clone()];
        }
        launch.reaches_usm = reaches_usm;
        launch.heap =
            heap_of(queue, reaches_usm).map(|(context, domain)| (context.clone(), domain));
        code.loaded.program.expect(&launch.kernarg.launch(code, &launch.resources));
        Ok(Some(Box::new(launch)))
    }

    /// Whether recording leaves nothing in it, so that it can be [repeated](Self::repeat).
    pub(super) fn is_repeatable(&self) -> bool {
        self.hostcalls.is_none() && self.enqueuer.is_none()
    }

    /// Whether it is repeatable, and always runs the same code.
    pub(super) fn is_fixed(&self) -> bool {
        let launch = self.for_driver();
        let specializer = specializer_of(&self.code, &launch);
        self.is_repeatable() && !specializer.is_some_and(|it| it.may_replace(&launch.header()))
    }

    pub(super) fn for_driver(&self) -> pipe::Launch<'_> {
        self.kernarg.launch(&self.code, &self.resources)
    }

    /// Records it once more, for any queue of its device.
    pub(super) fn repeat(
        &self,
        queue: &Queue,
        context: &mut dyn pipe::Context,
    ) -> Result<Option<Trial>> {
        // The context may have got its first SVM since.
        let indirect = acquire(&self.operands, heap_of(queue, self.reaches_usm))?;
        dispatch(&self.code, self.for_driver(), indirect.as_ref(), context)
    }

    fn put_pointer(&mut self, queue: &Queue, argument: &Argument, address: usize) -> Result<()> {
        if address == 0 {
            return check_length(argument, 0);
        }
        let only_reads = argument.kind == ArgumentKind::Constant;
        let is_unwritten = self.is_unwritten(argument);
        let is_written = !only_reads && !is_unwritten;
        let above = match self.reach_allocation(queue, address, is_written)? {
            None => self.reach_buffer(queue, address as u64, only_reads, is_unwritten)?,
            range => range,
        };
        // A pointer may be to an allocation's end, even where another starts. But a buffer that
        // only lies next to the one meant must stay on the device that is using it.
        let below = match &above {
            Some(range) if range.start < address as u64 => above.clone(),
            _ => match self.reach_allocation(queue, address - 1, is_written)? {
                None if above.is_none() => {
                    self.reach_buffer(queue, address as u64 - 1, only_reads, is_unwritten)?
                }
                range => range,
            },
        };
        let address = address as u64;
        let reach = match (&below, &above) {
            (None, None) => 0..isize::MAX as u64,
            (Some(only), None) | (None, Some(only)) => only.clone(),
            (Some(below), Some(above)) => below.start..above.end,
        };
        self.kernarg.put_extent(argument, extent_of(&reach, address));
        let (base, length) = match (below, above) {
            (None, None) => (0, isize::MAX as u64),
            (below, above) => {
                (below.map_or(address - 1, |it| it.start), above.map_or(0, |it| it.end - address))
            }
        };
        check_length(argument, length as usize)?;
        self.kernarg.put(argument, bytes_of(&BufferArgument { address, length, base }));
        Ok(())
    }

    /// Adds the allocation that holds a byte, if the device can reach one. Gives its addresses.
    fn reach_allocation(
        &mut self,
        queue: &Queue,
        address: usize,
        is_written: bool,
    ) -> Result<Option<Range<u64>>> {
        let found = queue.context.heap.find(address);
        let Some(allocation) = found.filter(|it| it.is_reached_by(queue.domain, &queue.device))
        else {
            return Ok(None);
        };
        let resource = allocation.storage.resource(queue.domain)?.clone();
        self.resources.push(ResourceUse { resource, range: 0..allocation.size(), is_written });
        self.users.extend((!allocation.is_svm()).then(|| allocation.users.clone()));
        Ok(Some(allocation.address as u64..(allocation.address + allocation.size()) as u64))
    }

    /// The same for a buffer, by a device address.
    fn reach_buffer(
        &mut self,
        queue: &Queue,
        address: u64,
        only_reads: bool,
        is_unwritten: bool,
    ) -> Result<Option<Range<u64>>> {
        let Some((buffer, start)) = queue.context.addresses.find(queue.domain, address) else {
            return Ok(None);
        };
        let end = start + buffer.size as u64;
        self.add_operand(Operand::whole(queue, buffer)?, only_reads, is_unwritten);
        Ok(Some(start..end))
    }

    fn is_unwritten(&self, argument: &Argument) -> bool {
        self.code.info().usage.unwritten_buffers.contains(&argument.offset)
    }

    fn add_operand(&mut self, operand: Operand, only_reads: bool, is_unwritten: bool) {
        self.resources.push(operand.resource_use(!only_reads && !is_unwritten));
        // Programs write to such buffers all the same, so the flag spares copies but no waits.
        let only_reads = only_reads || operand.is_read_only();
        self.operands.push((operand, if only_reads { Access::Read } else { Access::Modify }));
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
            ArgumentKind::Image(_) => argument.access == Some(trefoil_abi::Access::ReadOnly),
            _ => false,
        };
        check_length(argument, memory.size)?;
        let length = memory.size as u64;
        self.users.extend(memory.allocation.as_ref().map(|allocation| allocation.users.clone()));
        let object = self.kernarg.object_of(argument).filter(|_| memory.gl.get().is_none());
        let is_buffer = matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant);
        self.buffers.extend(object.filter(|_| is_buffer).map(|object| (object, memory.clone())));
        let flags = memory.flags;
        let operand = Operand::whole(queue, memory)?;
        if let ArgumentKind::Image(_) = argument.kind {
            self.kernarg.put_image(argument, operand.image()?);
        } else if is_buffer {
            let [readable_size, writable_size] =
                [flags.kernels_may_read(), flags.kernels_may_write()]
                    .map(|may| length * u64::from(may));
            let whole = Extent::new(operand.address(), length);
            self.kernarg.put_buffer(argument, Extent { readable_size, writable_size, ..whole });
        } else {
            self.kernarg.put(argument, bytes_of(&BufferArgument::whole(operand.address(), length)));
        }
        self.add_operand(operand, only_reads, self.is_unwritten(argument));
        Ok(())
    }

    /// Starts to watch a checked kernel on the CPU, and acquires the buffers whose writes it tells.
    /// Gives the other operands too. A kernel that enqueues shares its memory with blocks, unseen.
    fn watch(&mut self) -> Result<Option<(Watcher, Operands)>> {
        let (info, hostcalls) = (self.code.info(), self.hostcalls.as_ref());
        let is_cpu =
            || hostcalls.is_some_and(|it| it.0.screen.identity().kind == pipe::DeviceKind::Cpu);
        let Some(checks) = info.checks.as_ref().filter(|_| is_cpu() && !info.enqueues) else {
            return Ok(None);
        };
        let mut others = Vec::new();
        for (operand, access) in &self.operands {
            let is_told = self.buffers.iter().any(|(_, it)| Arc::as_ptr(it) == operand.object());
            match is_told && checks.written.is_some() {
                true => operand.acquire_watched(*access)?,
                false => others.push((operand.clone(), *access)),
            }
        }
        Ok(Some((Watcher::new(&self.code, &mut self.kernarg, &self.buffers), others)))
    }
}

/// The extent of writable memory, for a pointer to `address`.
fn extent_of(range: &Range<u64>, address: u64) -> Extent {
    Extent { start: address - range.start, ..Extent::new(range.start, range.end - range.start) }
}

/// Gives a launch to the driver, by way of its variant's specializer if there is one.
fn dispatch(
    code: &KernelCode,
    launch: pipe::Launch<'_>,
    indirect: Option<&ResourceSet>,
    context: &mut dyn pipe::Context,
) -> Result<Option<Trial>> {
    let launch = pipe::Launch { indirect, ..launch };
    match specializer_of(code, &launch) {
        Some(specializer) => specializer.launch(context, launch),
        None => Ok(context.launch(launch).map(|()| None)?),
    }
}

fn specializer_of<'a>(code: &'a KernelCode, launch: &pipe::Launch<'_>) -> Option<&'a Specializers> {
    code.loaded.specializers.get(launch.entry)?.as_ref()
}

fn check_svm_pointer(queue: &Queue, argument: &Argument, address: usize) -> Result<()> {
    let device = &queue.device;
    if address != 0 && !device.uses_system_memory() {
        device.check_has_svm()?;
        ensure!(
            queue.context.heap.find(address).is_some(),
            CL_INVALID_OPERATION,
            "argument '{}' is not from clSVMAlloc, as {} requires",
            argument.name,
            device.name()
        );
    }
    Ok(())
}

fn check_length(Argument { name, least_size, .. }: &Argument, length: usize) -> Result<()> {
    ensure!(
        length >= *least_size as usize,
        CL_INVALID_KERNEL_ARGS,
        "argument '{name}' has {length} bytes, and its type in the shader has {least_size}"
    );
    Ok(())
}

impl Work for Launch {
    fn kernel(&self) -> Option<&str> {
        Some(&self.code.info().name)
    }

    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        let (watcher, unwatched) = self.watch()?.unzip();
        let heap = self.heap.as_ref().map(|(context, domain)| (context, *domain));
        let indirect = acquire(unwatched.as_ref().unwrap_or(&self.operands), heap)?;
        let mut header = self.kernarg.header();
        if let Some((device, hostcalls)) = &self.hostcalls {
            let listener = self.listener.insert(hostcalls.listen(device, context, watcher)?);
            listener.connect(&mut header);
            self.resources.extend(listener.resources().iter().cloned().map(ResourceUse::any));
        }
        let children = self.enqueuer.as_ref().map(|(device, default_queue)| {
            Children::new(device, &self.code, &self.kernarg, *default_queue, self.listener.as_mut())
        });
        let children = children.transpose()?;
        header.enqueue_buffer = children.as_ref().map_or(0, Children::address);
        self.kernarg.set_header(header);
        let launch = self.kernarg.launch(&self.code, &self.resources);
        self.trial = dispatch(&self.code, launch, indirect.as_ref(), context)?.map(Box::new);
        children.map_or(Ok(()), |children| children.run(context, &self.kernarg, &self.resources))
    }

    fn get_ready(&self) -> Result<()> {
        let launch = self.kernarg.launch(&self.code, &self.resources);
        Ok(launch.program.wait_for_code(&launch)?)
    }

    fn haste(&self) -> Haste {
        if self.is_repeatable() { Haste::Record } else { Haste::None }
    }

    fn completes_on_host(&self) -> bool {
        self.listener.is_some()
    }

    fn users(&self) -> &[Arc<Users>] {
        &self.users
    }

    fn complete(&mut self) -> Result<()> {
        self.trial.take().into_iter().for_each(|trial| trial.report());
        self.listener
            .as_mut()
            .map_or(Ok(()), |listener| listener.finish(self.code.info(), &self.kernarg))
    }
}
