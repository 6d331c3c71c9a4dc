//! OpenGL's objects, which CUDA's interop copies within the card.
//!
//! Kernels work on a copy, since they write images only as linear memory, and a mapped buffer has no
//! fixed address. An object stays mapped from its acquire to its release, as a map costs more than a copy.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use trefoil_pipe::{GlObject, GlRegistration};
use trefoil_winsys_cuda::{Context, GraphicsResource, Result, Stream};

pub struct NvidiaGlObject {
    resource: GraphicsResource,
    /// An acquire and a release of one object never run at once.
    is_mapped: AtomicBool,
    /// For a map outside any queue.
    stream: Stream,
}

impl GlRegistration for NvidiaGlObject {}

impl NvidiaGlObject {
    pub fn new(context: &Arc<Context>, object: GlObject) -> Result<Self> {
        let GlObject { name, target, level, face, extent } = object;
        let resource = match target {
            Some(target) => {
                GraphicsResource::of_image(context, [name, target], [face, level], extent)
            }
            None => GraphicsResource::of_buffer(context, name, extent[0]),
        }?;
        let this =
            Self { resource, is_mapped: AtomicBool::new(false), stream: Stream::new(context)? };
        this.map(&this.stream)?;
        this.resource.check_size()?;
        this.unmap(&this.stream)?;
        this.stream.wait().map(|()| this)
    }

    pub fn of(registration: &dyn GlRegistration) -> &Self {
        (registration as &dyn Any).downcast_ref().expect("the registration is this driver's")
    }

    pub fn copy(&self, stream: &Stream, address: u64, is_to_object: bool) -> Result<()> {
        self.map(stream)?;
        self.resource.copy(stream, address, is_to_object)
    }

    fn map(&self, stream: &Stream) -> Result<()> {
        if !self.is_mapped.load(Relaxed) {
            self.resource.map(stream)?;
            self.is_mapped.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn unmap(&self, stream: &Stream) -> Result<()> {
        if self.is_mapped.swap(false, Relaxed) { self.resource.unmap(stream) } else { Ok(()) }
    }
}

impl Drop for NvidiaGlObject {
    fn drop(&mut self) {
        let _ = self.unmap(&self.stream).and_then(|()| self.stream.wait());
    }
}
