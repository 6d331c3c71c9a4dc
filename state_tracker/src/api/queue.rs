//! Command queues, and the commands that only order others.

use super::argument::{embedded, pairs};
use super::prelude::*;

pub const HOST_QUEUE_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
const DEVICE_QUEUE_FLAGS: cl_command_queue_properties =
    CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

#[apply(create)]
fn clCreateCommandQueue(
    context: Arc<Context>,
    device: Arc<Device>,
    flags: cl_command_queue_properties,
) -> Result<Arc<Queue>> {
    check_flags(flags, HOST_QUEUE_FLAGS)?;
    Queue::new(context, device, flags, Vec::new()).inspect(exit::watch)
}

#[apply(create)]
fn clCreateCommandQueueWithProperties(
    context: Arc<Context>,
    device: Arc<Device>,
    properties: In<cl_queue_properties>,
) -> Result<Arc<Queue>> {
    let properties = properties.properties(CL_INVALID_VALUE)?;
    let (mut flags, mut size, mut has_priority) = (0, None, false);
    for (name, value) in pairs(&properties) {
        match cl_uint::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => flags = value,
            Ok(CL_QUEUE_SIZE) => size = Some(value),
            _ if name == CL_QUEUE_PRIORITY_KHR => {
                let known = [
                    CL_QUEUE_PRIORITY_HIGH_KHR,
                    CL_QUEUE_PRIORITY_MED_KHR,
                    CL_QUEUE_PRIORITY_LOW_KHR,
                ];
                ensure!(
                    known.map(u64::from).contains(&value),
                    CL_INVALID_VALUE,
                    "{value:#x} is not a priority"
                );
                has_priority = true;
            }
            _ => bail!(CL_INVALID_VALUE, "{name:#x} is not a queue property"),
        }
    }
    check_flags(flags, HOST_QUEUE_FLAGS | DEVICE_QUEUE_FLAGS)?;
    ensure!(
        !has_priority || device.caps().queue_priorities && flags & CL_QUEUE_ON_DEVICE == 0,
        CL_INVALID_QUEUE_PROPERTIES,
        "such a queue on {} has no priority",
        device.name()
    );
    if size.is_some() || flags & DEVICE_QUEUE_FLAGS != 0 {
        const NEEDED: cl_command_queue_properties =
            CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        ensure!(
            flags & NEEDED == NEEDED,
            CL_INVALID_VALUE,
            "these properties need an out-of-order queue on the device"
        );
        check_has_device_queues(&device, CL_INVALID_QUEUE_PROPERTIES)?;
        ensure!(
            size <= Some(limits::DEVICE_QUEUE_SIZE.into()),
            CL_INVALID_VALUE,
            "a queue on the device has at most {} bytes",
            limits::DEVICE_QUEUE_SIZE
        );
    }
    if flags & CL_QUEUE_ON_DEVICE_DEFAULT == 0 {
        return Queue::new(context, device, flags, properties).inspect(exit::watch);
    }
    if let Some(queue) = context.default_device_queue(&device) {
        return Ok(queue);
    }
    let queue = Queue::new(context, device, flags, properties)?;
    queue.context.set_default_device_queue(&queue);
    Ok(queue)
}

fn check_has_device_queues(device: &Device, code: cl_int) -> Result<()> {
    ensure!(device.caps().device_enqueue, code, "{} has no on-device queues", device.name());
    Ok(())
}

#[apply(status)]
fn clSetDefaultDeviceCommandQueue(
    context: Arc<Context>,
    device: Arc<Device>,
    queue: UserData,
) -> Result<()> {
    context.check_has(&device)?;
    check_has_device_queues(&device, CL_INVALID_OPERATION)?;
    let queue = embedded::<Queue>(queue.get())?;
    queue.check_is_on(true)?;
    ensure!(
        Arc::ptr_eq(&queue.device, &device) && Arc::ptr_eq(&queue.context, &context),
        CL_INVALID_COMMAND_QUEUE,
        "the queue is of another device or context"
    );
    context.set_default_device_queue(&queue);
    Ok(())
}

fn check_flags(
    flags: cl_command_queue_properties,
    known: cl_command_queue_properties,
) -> Result<()> {
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{:#x} are not queue flags", flags & !known);
    Ok(())
}

#[apply(status)]
fn clRetainCommandQueue(queue: Reference<Queue>) -> Result<()> {
    queue.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseCommandQueue(queue: Reference<Queue>) -> Result<()> {
    // The C++ bindings retain and release the queue around calls. Its thread looks at it anyway.
    queue.own().filter(|queue| queue.reference_count() == 1).inspect(|queue| queue.hurry());
    queue.release()
}

#[apply(query)]
fn clGetCommandQueueInfo(queue: Arc<Queue>, name: cl_command_queue_info) -> Result<Info> {
    Ok(match name {
        CL_QUEUE_CONTEXT => Info::of(&queue.context),
        CL_QUEUE_DEVICE => Info::of(&queue.device),
        CL_QUEUE_REFERENCE_COUNT => Info::of(queue.reference_count()),
        CL_QUEUE_PROPERTIES => Info::of(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => Info::of(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => {
            Info::of(queue.context.default_device_queue(&queue.device).as_ref())
        }
        CL_QUEUE_SIZE => {
            queue.check_is_on(true)?;
            let given =
                pairs(&queue.properties).find(|&(name, _)| name == u64::from(CL_QUEUE_SIZE));
            Info::of(given.map_or(limits::DEVICE_QUEUE_SIZE, |(_, size)| size as cl_uint))
        }
        _ => return Err(Info::unknown(name)),
    })
}

#[apply(status)]
fn clFlush(queue: Arc<Queue>) -> Result<()> {
    queue.check_is_on(false)?;
    queue.flush();
    Ok(())
}

#[apply(status)]
fn clFinish(queue: Arc<Queue>) -> Result<()> {
    queue.check_is_on(false)?;
    queue.finish()
}

#[apply(enqueue)]
fn clEnqueueMarkerWithWaitList(_queue: Arc<Queue>) -> Result<Command> {
    Ok(Command::new(CL_COMMAND_MARKER, None))
}

#[apply(enqueue)]
fn clEnqueueBarrierWithWaitList(_queue: Arc<Queue>) -> Result<Command> {
    Ok(Command::new(CL_COMMAND_BARRIER, None))
}

#[apply(status)]
fn clEnqueueMarker(queue: Arc<Queue>, event: Out<cl_event>) -> Result<()> {
    let event = event.required("event")?;
    event.write(queue.enqueue(Command::new(CL_COMMAND_MARKER, None), &[])?.retain());
    Ok(())
}

#[apply(status)]
fn clEnqueueBarrier(queue: Arc<Queue>) -> Result<()> {
    queue.enqueue(Command::new(CL_COMMAND_BARRIER, None), &[]).map(drop)
}

#[apply(status)]
fn clEnqueueWaitForEvents(queue: Arc<Queue>, count: cl_uint, events: In<cl_event>) -> Result<()> {
    let events = events.required_objects::<Event>(count)?;
    events.iter().try_for_each(|event| queue.context.check_owns(event))?;
    queue.enqueue(Command::new(CL_COMMAND_BARRIER, None), &events).map(drop)
}
