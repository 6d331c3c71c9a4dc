//! Hands shared objects between OpenGL and OpenCL, and orders the work of the two.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use opencl_sys::*;
use trefoil_pipe as pipe;

use super::{Route, Shared, group_of};
use crate::core::command::{Haste, Work};
use crate::core::device::drain;
use crate::core::threads::Threads;
use crate::core::{Access, Command, Context, Event, Memory, Queue};
use crate::error::Result;
use crate::os;

impl Memory {
    pub fn shared(&self) -> Result<&Shared> {
        let shared = self.gl.get().map(Box::as_ref);
        shared.ok_or_else(|| {
            error!(CL_INVALID_GL_OBJECT, "the memory object was not made from one of OpenGL")
        })
    }
}

fn check_objects(queue: &Queue, objects: &[Arc<Memory>]) -> Result<()> {
    objects.iter().try_for_each(|it| it.shared().and_then(|_| queue.context.check_owns(it)))
}

/// Makes the command that takes objects from OpenGL. It follows all that the calling thread's
/// context has been given.
pub fn acquire(queue: &Queue, objects: Vec<Arc<Memory>>) -> Result<Command> {
    let group = group_of(&queue.context)?;
    check_objects(queue, &objects)?;
    let exported = objects.iter().map(|memory| {
        memory.shared().ok().filter(|it| matches!(it.route, Route::DmaBuf)).map(|it| it.object)
    });
    let sync_file = exported.collect::<Option<Vec<_>>>().and_then(|all| group.flush_current(&all));
    if sync_file.is_none() {
        group.finish_current();
    }
    let work = Acquire { objects, sync_file };
    Ok(Command::new(CL_COMMAND_ACQUIRE_GL_OBJECTS, Some(Box::new(work))))
}

struct Acquire {
    objects: Vec<Arc<Memory>>,
    sync_file: Option<OwnedFd>,
}

impl Work for Acquire {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        self.sync_file.iter().for_each(|file| _ = os::poll(file.as_fd(), true));
        self.objects.iter().try_for_each(|memory| take(memory, context, self.sync_file.is_some()))
    }

    /// A driver's copy is best recorded by the thread that has the application's context.
    fn haste(&self) -> Haste {
        let is_by_driver =
            |it: &Arc<Memory>| it.shared().is_ok_and(|it| matches!(it.route, Route::Driver(_)));
        if self.objects.iter().all(is_by_driver) { Haste::Record } else { Haste::None }
    }
}

fn take(memory: &Memory, context: &mut dyn pipe::Context, is_flushed: bool) -> Result<()> {
    let (Shared { object, group, route }, storage) = (memory.shared()?, &memory.storage);
    match route {
        Route::Host => {
            drain(context)?;
            let host = storage.host()?;
            group.run(|gl| gl.read(object, host))??;
            storage.replaced_on_host();
        }
        Route::DmaBuf => {
            if !is_flushed {
                group
                    .run(|gl| gl.check_unchanged(object).map(|()| gl.flush_exported(object)))??;
            }
            context.flush()?;
            storage.forget_copies();
        }
        Route::Driver(registration) => {
            storage.acquire_region(0, memory.whole()?, Access::Overwrite)?;
            let resource = storage.resource(0)?;
            let mut copy = || context.acquire_gl_object(resource, registration.as_ref());
            // In Trefoil's own context, the device would have to switch between three.
            let copied = group.has_here(object).then(&mut copy);
            group
                .run(|gl| gl.check_unchanged(object).map(|()| copied.unwrap_or_else(copy)))???;
        }
    }
    Ok(())
}

/// Makes the command that gives objects back. If the calling thread has a context, what that is
/// given next must follow the command, so the call blocks.
pub fn release(queue: &Queue, objects: Vec<Arc<Memory>>) -> Result<Command> {
    let is_blocking = group_of(&queue.context)?.is_current() && !objects.is_empty();
    check_objects(queue, &objects)?;
    let work = move |context: &mut dyn pipe::Context| {
        objects.iter().try_for_each(|memory| give_back(memory, context))
    };
    let command = Command::new(CL_COMMAND_RELEASE_GL_OBJECTS, Some(Box::new(work)));
    Ok(command.blocking(is_blocking.into()))
}

/// A read-only object is copied back only if a transfer has been given it to write.
fn give_back(memory: &Memory, context: &mut dyn pipe::Context) -> Result<()> {
    let (Shared { object, group, route }, storage) = (memory.shared()?, &memory.storage);
    let may_differ =
        object.is_writable() && (memory.flags.kernels_may_write() || storage.is_transfer_target());
    match route {
        Route::Host if may_differ => {
            if !storage.has_copies() {
                storage.acquire_region(0, memory.whole()?, Access::Read)?;
            }
            drain(context)?;
            storage.acquire_on_host(std::iter::once(0..memory.size), Access::Read)?;
            let host = storage.host()?;
            group.run(|gl| gl.write(object, host).map(|()| gl.finish()))??;
        }
        Route::Host | Route::DmaBuf => {}
        Route::Driver(registration) => {
            storage.acquire_region(0, memory.whole()?, Access::Read)?;
            let from = may_differ.then_some(storage.resource(0)?);
            let mut copy = || context.release_gl_object(registration.as_ref(), from);
            if group.has_here(object) {
                copy()?;
            } else {
                group.run(|gl| copy().map(|()| gl.finish()))??;
            }
        }
    }
    Ok(())
}

/// Makes an event that completes with a sync object.
pub fn event_of_sync(context: &Arc<Context>, sync: usize) -> Result<Arc<Event>> {
    let fence = group_of(context)?.fence(sync)?;
    let event = Event::linked(context.clone(), CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR);
    let threads = Threads::new()
        .map_err(|cause| error!(CL_OUT_OF_HOST_MEMORY, "starting a thread: {cause}"))?;
    let completed = event.clone();
    threads.run(move || {
        fence.wait();
        completed.end_from_outside(CL_COMPLETE);
    });
    Ok(event)
}
