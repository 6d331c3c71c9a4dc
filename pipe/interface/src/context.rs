//! An in-order stream of work.

use std::any::Any;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use trefoil_abi::Coarsening;

use crate::{
    Binding, CommandList, Extent, GlRegistration, HostMemory, Image, Layout, Program, Resource,
    Result, Sampler, Transfer,
};

/// Runs commands as if one after another: each sees all that earlier ones wrote. Those that share
/// no memory which either writes may overlap.
///
/// A driver may run a command before its method returns, or keep it until
/// [`flush`](Self::flush). It keeps the objects and the host memory that a command uses
/// alive until that has finished. All regions are in bounds and not empty, and a source
/// never overlaps its destination. Any thread may call, one at a time.
pub trait Context: Send {
    fn write(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &HostMemory,
        transfer: Transfer,
    ) -> Result<()>;

    fn read(&mut self, to: &HostMemory, from: &Arc<dyn Resource>, transfer: Transfer)
    -> Result<()>;

    fn copy(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()>;

    /// Repeats `pattern` along each row of a box. Its length is a power of two, up
    /// to 128, and divides the offset, the pitches and the row's length.
    fn fill(
        &mut self,
        to: &Arc<dyn Resource>,
        layout: Layout,
        extent: Extent,
        pattern: &[u8],
    ) -> Result<()>;

    fn launch(&mut self, launch: Launch<'_>) -> Result<()>;

    /// Runs a list of this screen's. `indirect` holds for each of its launches.
    fn run(&mut self, list: &Arc<dyn CommandList>, indirect: Option<&ResourceSet>) -> Result<()> {
        list.launches().iter(indirect).try_for_each(|launch| self.launch(launch))
    }

    /// Takes an object that this screen has registered from OpenGL, and copies it into a resource.
    fn acquire_gl_object(
        &mut self,
        _to: &Arc<dyn Resource>,
        _from: &dyn GlRegistration,
    ) -> Result<()> {
        unreachable!("the screen registers no objects")
    }

    /// Copies a resource into the object, if one is given, and gives the object back to OpenGL.
    fn release_gl_object(
        &mut self,
        _to: &dyn GlRegistration,
        _from: Option<&Arc<dyn Resource>>,
    ) -> Result<()> {
        unreachable!("the screen registers no objects")
    }

    /// Notes the screen's clock once all earlier commands have finished.
    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>>;

    /// Starts all recorded commands, without waiting for them.
    fn flush(&mut self) -> Result<Arc<dyn Fence>>;

    /// Makes later commands wait for a fence of another context of the same screen.
    fn wait_for(&mut self, fence: &Arc<dyn Fence>) -> Result<()> {
        fence.wait()
    }

    /// Whether [`wait_for`](Self::wait_for) leaves the waiting to the device.
    fn waits_on_device(&self) -> bool {
        false
    }

    /// Whether recording a long command may block the caller until most of it has run.
    fn may_block(&self) -> bool {
        false
    }

    /// Whether every command so far is known to have finished, with no flush needed.
    fn is_idle(&self) -> bool;
}

/// Which context's work a device takes first, when several have some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    Low,
    #[default]
    Medium,
    High,
}

/// One run of a kernel. Its grid is not empty and is within the caps.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub program: &'a Arc<dyn Program>,
    /// The kernel's general entry, or that of a [variant](trefoil_abi::Variant) whose assumptions hold.
    pub entry: usize,
    /// That entry's. [`dispatches`](Self::dispatches) takes it into account.
    pub coarsening: Coarsening,
    /// The [kernarg segment](trefoil_abi::launch), whose header gives the grid. It may be unaligned.
    pub kernarg: &'a [u8],
    /// The bytes that each group needs for its `local` arguments.
    pub dynamic_local_size: u32,
    /// The memory that the kernel is known to reach: by an argument, through an image, or otherwise.
    pub resources: &'a [ResourceUse],
    /// If there is a set, the kernel may also read and write all of its resources, and every
    /// [device allocation](crate::Screen::create_device_allocation). Launches share one set until
    /// it changes, so a driver need look through it only once for many.
    pub indirect: Option<&'a ResourceSet>,
    /// The objects of its image arguments. What each gives as its argument is already in `kernarg`,
    /// so a driver with the default images need not look here.
    pub images: &'a [Binding<dyn Image>],
    /// The objects of its sampler arguments, of which the same holds.
    pub samplers: &'a [Binding<dyn Sampler>],
}

pub type ResourceSet = Arc<Vec<Arc<dyn Resource>>>;

/// Bytes of a resource that a launch can reach.
#[derive(Clone)]
pub struct ResourceUse {
    pub resource: Arc<dyn Resource>,
    pub range: Range<usize>,
    /// It is false only if the launch is known to write none of them.
    pub is_written: bool,
}

impl ResourceUse {
    /// A use of all the bytes that a resource may have, in any way.
    pub fn any(resource: Arc<dyn Resource>) -> Self {
        Self { resource, range: 0..usize::MAX, is_written: true }
    }
}

/// A fence marks the end of the commands of one flush, and of all before it.
pub trait Fence: Any + Send + Sync {
    /// Blocks until those commands have finished, and the host can see what they wrote.
    fn wait(&self) -> Result<()>;

    /// Whether [`wait`](Self::wait) is known to have to block.
    fn is_pending(&self) -> bool {
        false
    }

    /// A Linux sync file that signals with this fence, or `None` once it has signalled.
    fn sync_file(&self) -> Result<Option<OwnedFd>> {
        self.wait().map(|()| None)
    }
}

pub trait Timestamp: Send + Sync {
    /// The time that was noted. It is valid once a later fence of its context has been waited for.
    fn nanoseconds(&self) -> u64;
}
