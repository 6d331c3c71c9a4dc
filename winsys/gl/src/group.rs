//! The application's share group, and the thread that works in it.

use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use crate::api::Gl;
use crate::interop::Interop;
use crate::window_system::WindowSystem;
use crate::{Context, Display, Error, Object, Renderer, Result};

type Job<'a> = Box<dyn FnOnce(&Context) + Send + 'a>;

pub struct ShareGroup {
    pub renderer: Renderer,
    system: Arc<dyn WindowSystem>,
    /// The application's context.
    theirs: usize,
    gl: Gl,
    interop: Option<Interop>,
    thread: Option<(Sender<Job<'static>>, JoinHandle<()>)>,
}

/// A sync object of the application's, which it may delete meanwhile.
pub struct Fence(Receiver<()>);

impl Fence {
    pub fn wait(self) {
        let _ = self.0.recv();
    }
}

impl ShareGroup {
    /// # Safety
    /// An Xlib display is open. EGL checks its handles itself.
    pub unsafe fn new(display: Display, theirs: usize) -> Result<Self> {
        // SAFETY: the same condition.
        let system: Arc<dyn WindowSystem> = unsafe { display.open() }?.into();
        // SAFETY: this is how the window system gives OpenGL's functions.
        let gl = unsafe { Gl::find(|name| system.address_of(name)) }?;
        let ((jobs, waiting), (started, start)) = (channel(), channel());
        let its_system = system.clone();
        let thread = trefoil_util::thread::spawn("trefoil-gl", move || {
            serve(&*its_system, theirs, &started, waiting)
        });
        let thread =
            thread.map_err(|cause| Error::Failed(format!("starting a thread: {cause}")))?;
        let (renderer, interop) = start.recv().map_err(|_| gone())??;
        Ok(Self { renderer, system, theirs, gl, interop, thread: Some((jobs, thread)) })
    }

    /// Runs `body` on the thread where Trefoil's context is current, and waits for it.
    pub fn run<T: Send>(&self, body: impl FnOnce(&Context) -> T + Send) -> Result<T> {
        /// Its fields are dropped in this order, so the answer's end comes last.
        struct Call<F, T>(F, Sender<T>);
        impl<F: FnOnce(&Context) -> T, T> Call<F, T> {
            fn make(self, context: &Context) {
                let _ = self.1.send(self.0(context));
            }
        }
        let (answer, answered) = channel();
        let call = Call(body, answer);
        let job: Job<'_> = Box::new(move |context| call.make(context));
        // SAFETY: all that the job borrows outlives it, as this waits until it has run or was dropped.
        self.send(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        answered.recv().map_err(|_| gone())
    }

    fn send(&self, job: Job<'static>) {
        self.thread.iter().zip([job]).for_each(|((jobs, _), job)| drop(jobs.send(job)));
    }

    /// Whether any context is current on the calling thread.
    pub fn is_current(&self) -> bool {
        self.system.current() != 0
    }

    /// Whether the calling thread has the context that is shared with, and the object is alive there.
    pub fn has_here(&self, object: &Object) -> bool {
        self.system.current() == self.theirs && object.exists(&self.gl)
    }

    /// Waits for the commands of the calling thread's context, if it has one.
    pub fn finish_current(&self) {
        if self.is_current() {
            call!(self.gl, glFinish());
        }
    }

    /// Starts the commands of the calling thread's context, and gives a sync file that signals once
    /// other drivers may use some [exported](Context::export) objects. It gives `None` unless that
    /// context is the one that is shared with.
    pub fn flush_current(&self, objects: &[Object]) -> Option<OwnedFd> {
        let interop = self.interop.as_ref().filter(|_| self.system.current() == self.theirs)?;
        interop.flush(self.theirs, objects)
    }

    pub fn fence(&self, sync: usize) -> Result<Fence> {
        if self.is_current() {
            call!(self.gl, glFlush());
        }
        let ((checked, check), (signal, signalled)) = (channel(), channel());
        self.send(Box::new(move |context| {
            context.wait_for_sync(sync, |outcome| drop(checked.send(outcome)));
            drop(signal);
        }));
        check.recv().map_err(|_| gone())?.map(|()| Fence(signalled))
    }
}

impl Drop for ShareGroup {
    /// Waits for the thread, since the application may close its display next.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn gone() -> Error {
    Error::Context("its display has been closed".into())
}

fn serve(
    system: &dyn WindowSystem,
    theirs: usize,
    started: &Sender<Result<(Renderer, Option<Interop>)>>,
    jobs: Receiver<Job<'static>>,
) {
    let own = match system.enter(theirs) {
        Ok(own) => own,
        Err(error) => return drop(started.send(Err(error))),
    };
    match Context::new(system, own) {
        Ok(context) => {
            let _ = started.send(Ok((context.renderer(), context.interop.clone())));
            for job in jobs {
                let run = AssertUnwindSafe(|| job(&context));
                system.while_open(Box::new(|| drop(catch_unwind(run))));
            }
            system.while_open(Box::new(|| context.delete_programs()));
        }
        Err(error) => drop(started.send(Err(error))),
    }
    // With the display, the connection that destroying a context needs may have gone too.
    system.while_open(Box::new(|| system.leave(own)));
}
