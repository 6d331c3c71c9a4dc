//! Events.

use super::prelude::*;

#[apply(create)]
fn clCreateUserEvent(context: Arc<Context>) -> Result<Arc<Event>> {
    Ok(Event::user(context))
}

#[apply(status)]
fn clSetUserEventStatus(event: Arc<Event>, status: cl_int) -> Result<()> {
    event.set_user_status(status)
}

#[apply(status)]
fn clRetainEvent(event: Reference<Event>) -> Result<()> {
    event.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseEvent(event: Reference<Event>) -> Result<()> {
    event.release()
}

#[apply(status)]
fn clWaitForEvents(count: cl_uint, events: In<cl_event>) -> Result<()> {
    let events = events.required_objects::<Event>(count)?;
    let first = &events[0];
    for event in &events[1..] {
        first.context.check_owns(event)?;
        // Other queues are to get on while this thread works on the first.
        if !event.is_in_queue_of(first) {
            event.hurry();
        }
    }
    let failures = events.iter().filter(|event| event.wait() < 0).count();
    ensure!(
        failures == 0,
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "{failures} of the events have failed"
    );
    Ok(())
}

#[apply(status)]
fn clSetEventCallback(
    event: Arc<Event>,
    trigger: cl_int,
    callback: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    user_data: UserData,
) -> Result<()> {
    let Some(callback) = callback else { bail!(CL_INVALID_VALUE, "the callback is null") };
    ensure!(
        matches!(trigger, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE),
        CL_INVALID_VALUE,
        "{trigger} is not a status that a callback can wait for"
    );
    let handle = UserData::new(event.handle());
    // SAFETY: the application gave this function for such a call, and the event outlives it.
    event.add_callback(
        trigger,
        Box::new(move |status| unsafe { callback(handle.get(), status, user_data.get()) }),
    );
    Ok(())
}

#[apply(query)]
fn clGetEventInfo(event: Arc<Event>, name: cl_event_info) -> Result<Info> {
    Ok(match name {
        CL_EVENT_COMMAND_QUEUE => Info::of(event.queue.as_ref()),
        CL_EVENT_CONTEXT => Info::of(&event.context),
        CL_EVENT_COMMAND_TYPE => Info::of(event.command_type),
        CL_EVENT_REFERENCE_COUNT => Info::of(event.reference_count()),
        CL_EVENT_COMMAND_EXECUTION_STATUS => {
            // Whoever polls is waiting.
            event.hurry();
            Info::of(event.status())
        }
        _ => return Err(Info::unknown(name)),
    })
}

#[apply(query)]
fn clGetEventProfilingInfo(event: Arc<Event>, name: cl_profiling_info) -> Result<Info> {
    ensure!(
        event.queue.as_ref().is_some_and(|queue| queue.is_profiled()),
        CL_PROFILING_INFO_NOT_AVAILABLE,
        "the event is not from a queue with profiling"
    );
    ensure!(
        event.status() == CL_COMPLETE,
        CL_PROFILING_INFO_NOT_AVAILABLE,
        "the command has not completed"
    );
    let times = event.times();
    Ok(Info::of(match name {
        CL_PROFILING_COMMAND_QUEUED => times.queued,
        CL_PROFILING_COMMAND_SUBMIT => times.submitted,
        CL_PROFILING_COMMAND_START => times.started,
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => times.ended,
        _ => return Err(Info::unknown(name)),
    }))
}
