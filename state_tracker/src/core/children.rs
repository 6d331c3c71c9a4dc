//! Device-side enqueue. Kernels write commands into a buffer of their launch's own; once a
//! kernel has ended, the host reads them and runs each as an ordinary launch.

use std::collections::{BTreeMap, VecDeque};

use bytemuck::{Pod, bytes_of, bytes_of_mut};
use opencl_sys::*;
use trefoil_abi::check::Extent;
use trefoil_abi::launch::{DeviceEvent, EnqueueHeader, EnqueueRecord, LaunchHeader};
use trefoil_pipe::{self as pipe, HostMemory};

use super::hostcall::Listener;
use super::kernarg::Kernarg;
use super::{Device, Grid, KernelCode, device, limits};
use crate::error::Result;

const HEADER_SIZE: usize = size_of::<EnqueueHeader>();

/// The task of the host's launch, which has no device event.
const ROOT: u32 = 0;

/// The commands that one launch from the host enqueues, directly or through its descendants.
pub struct Children<'a> {
    device: &'a Device,
    parent: &'a KernelCode,
    listener: Option<&'a mut Listener>,
    /// The header that each kernel starts with.
    header: EnqueueHeader,
    commands: HostMemory,
    events: HostMemory,
    waiting: VecDeque<Command>,
    /// The unfinished tasks, by the number of their event.
    tasks: BTreeMap<u32, Task>,
}

/// A command that a kernel has enqueued, and that has not been run yet.
struct Command {
    /// The task that it is part of: its own if it has an event, and else that of the command that
    /// enqueued it.
    task: u32,
    record: EnqueueRecord,
    wait_list: Vec<u64>,
    local_sizes: Vec<u64>,
    literal: HostMemory,
}

/// A command with an event, until it and all its descendants have ended.
#[derive(Default)]
struct Task {
    parent: u32,
    /// The number of its unfinished parts: its commands, and the tasks whose parent it is.
    unfinished: usize,
    status: cl_int,
    started: u64,
    ended: u64,
}

impl<'a> Children<'a> {
    /// Prepares for a launch of `parent`. Its `kernarg` must outlive all children, whose blocks may
    /// keep pointers into it.
    pub fn new(
        device: &'a Device,
        parent: &'a KernelCode,
        kernarg: &Kernarg,
        default_queue: usize,
        listener: Option<&'a mut Listener>,
    ) -> Result<Self> {
        let commands = HostMemory::allocate(HEADER_SIZE + limits::DEVICE_QUEUE_SIZE as usize)?;
        let events =
            HostMemory::allocate(limits::DEVICE_EVENTS as usize * size_of::<DeviceEvent>())?;
        let sizes = (0..parent.loaded.kernels.len()).map(|index| parent.sibling(index));
        let header = EnqueueHeader {
            capacity: limits::DEVICE_QUEUE_SIZE.into(),
            default_queue: default_queue as u64,
            arguments: kernarg.bytes.as_ptr() as u64,
            events: events.address() as u64,
            event_count: limits::DEVICE_EVENTS,
            max_group_size: sizes
                .filter(|code| code.info().is_block)
                .map(|code| code.max_group_size() as u32)
                .min()
                .unwrap_or(1),
            max_local_size: device.caps().max_local_size,
            ..EnqueueHeader::default()
        };
        commands.write(0, bytes_of(&header));
        let tasks = [(ROOT, Task { unfinished: 1, ..Task::default() })].into();
        Ok(Self {
            device,
            parent,
            listener,
            header,
            commands,
            events,
            waiting: VecDeque::new(),
            tasks,
        })
    }

    /// The address of the buffer that kernels enqueue into, for [`LaunchHeader::enqueue_buffer`].
    pub fn address(&self) -> u64 {
        self.commands.address() as u64
    }

    /// Runs the children of a parent that has been recorded. Returns when all descendants have
    /// ended, or one has trapped.
    pub fn run(
        mut self,
        context: &mut dyn pipe::Context,
        kernarg: &Kernarg,
        resources: &[pipe::ResourceUse],
    ) -> Result<()> {
        device::drain(context)?;
        self.check_for_trap(self.parent, kernarg)?;
        self.collect(ROOT)?;
        self.finish_part(ROOT, CL_COMPLETE);
        let mut passed_over = 0;
        while let Some(command) = self.waiting.pop_front() {
            let statuses = || command.wait_list.iter().map(|&event| self.event(event).status);
            if statuses().any(|status| status > CL_COMPLETE) {
                passed_over += 1;
                self.waiting.push_back(command);
                ensure!(
                    passed_over < self.waiting.len(),
                    CL_INVALID_EVENT_WAIT_LIST,
                    "a kernel's commands wait for a user event that nothing is left to set"
                );
                continue;
            }
            passed_over = 0;
            let mut status = statuses().min().unwrap_or(CL_COMPLETE);
            command.wait_list.iter().for_each(|&event| self.update(event, |e| e.references -= 1));
            let started = self.device.screen.timestamp();
            if status == CL_COMPLETE && command.record.kernel_index != EnqueueRecord::MARKER {
                let code = self.parent.sibling(command.record.kernel_index as usize);
                let mut kernarg = Kernarg::new(&code);
                if let Err(error) = self.launch(&code, &mut kernarg, &command, context, resources) {
                    status = error.code;
                }
                self.check_for_trap(&code, &kernarg)?;
            }
            if command.record.event != 0 {
                let (ended, task) = (self.device.screen.timestamp(), self.task(command.task));
                (task.started, task.ended) = (started, ended);
            }
            self.collect(command.task)?;
            self.finish_part(command.task, status);
        }
        let status = self.task(ROOT).status;
        ensure!(status == CL_COMPLETE, status, "a command that the kernel enqueued has failed");
        Ok(())
    }

    fn check_for_trap(&mut self, ended: &KernelCode, kernarg: &Kernarg) -> Result<()> {
        self.listener.as_mut().map_or(Ok(()), |listener| listener.finish(ended.info(), kernarg))
    }

    fn launch(
        &self,
        code: &KernelCode,
        kernarg: &mut Kernarg,
        Command { record, local_sizes, literal, .. }: &Command,
        context: &mut dyn pipe::Context,
        resources: &[pipe::ResourceUse],
    ) -> Result<()> {
        let caps = self.device.caps();
        let [offset, size, local] = [record.global_offset, record.global_size, record.local_size]
            .map(|sides| sides.map(|side| side as usize));
        let grid = Grid::new(record.work_dim, offset, size)?;
        if grid.is_empty() {
            return Ok(());
        }
        let local = grid.local_size((!local.contains(&0)).then_some(local), code, caps)?;

        let (first, locals) = code.info().arguments.split_at(1);
        kernarg.put_buffer(&first[0], Extent::new(literal.address() as u64, literal.len() as u64));
        for (argument, &size) in locals.iter().zip(local_sizes) {
            kernarg.put_local(argument, size as usize);
        }
        kernarg.check_memory(code, caps)?;
        let mut header =
            LaunchHeader { enqueue_buffer: self.address(), ..grid.header(local, caps)? };
        self.listener.iter().for_each(|listener| listener.connect(&mut header));
        kernarg.set_header(header);
        context.launch(kernarg.launch(code, resources))?;
        device::drain(context)
    }

    /// Takes the commands that a kernel has left, now that it has ended.
    fn collect(&mut self, parent: u32) -> Result<()> {
        let written: EnqueueHeader = read(&self.commands, 0);
        let mut offset = HEADER_SIZE;
        for _ in 0..written.records {
            let record: EnqueueRecord = read(&self.commands, offset);
            offset += size_of::<EnqueueRecord>();
            let mut word = || {
                offset += size_of::<u64>();
                read::<u64>(&self.commands, offset - size_of::<u64>())
            };
            let wait_list = (0..record.wait_count).map(|_| word()).collect();
            let local_sizes = (0..record.local_count).map(|_| word()).collect();
            let size = record.block_size as usize;
            let literal = HostMemory::allocate(size)?;
            literal.copy_from(&self.commands, pipe::Transfer::linear(0, offset, size));
            offset += size.next_multiple_of(size_of::<u64>());

            self.task(parent).unfinished += 1;
            let mut task = parent;
            if record.event != 0 {
                task = record.event;
                self.tasks.insert(task, Task { parent, unfinished: 1, ..Task::default() });
            }
            self.waiting.push_back(Command { task, record, wait_list, local_sizes, literal });
        }
        self.header.next_event = written.next_event;
        self.commands.write(0, bytes_of(&self.header));
        Ok(())
    }

    fn task(&mut self, event: u32) -> &mut Task {
        self.tasks.get_mut(&event).expect("a task lasts until its last part has ended")
    }

    /// Counts a command of a task as ended, and ends what that was the last part of.
    fn finish_part(&mut self, mut event: u32, mut status: cl_int) {
        loop {
            let task = self.task(event);
            task.status = task.status.min(status);
            task.unfinished -= 1;
            if task.unfinished > 0 || event == ROOT {
                return;
            }
            let Some(task) = self.tasks.remove(&event) else { return };
            self.signal(event, &task);
            (event, status) = (task.parent, task.status);
        }
    }

    fn signal(&self, event: u32, task: &Task) {
        let times = [task.ended, self.device.screen.timestamp()].map(|time| time - task.started);
        self.update(event.into(), |event| {
            *event = DeviceEvent {
                references: event.references - 1,
                status: task.status,
                times,
                ..*event
            };
            if event.capture != 0 {
                crate::os::store_for_kernel(event.capture, times);
            }
        });
    }

    fn event(&self, number: u64) -> DeviceEvent {
        read(&self.events, event_offset(number))
    }

    fn update(&self, number: u64, change: impl FnOnce(&mut DeviceEvent)) {
        let mut event = self.event(number);
        change(&mut event);
        self.events.write(event_offset(number), bytes_of(&event));
    }
}

fn event_offset(number: u64) -> usize {
    (number as usize - 1) * size_of::<DeviceEvent>()
}

fn read<T: Pod>(memory: &HostMemory, offset: usize) -> T {
    let mut value = T::zeroed();
    memory.read(offset, bytes_of_mut(&mut value));
    value
}
