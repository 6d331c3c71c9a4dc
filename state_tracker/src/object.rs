//! What all objects that have a handle share.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use opencl_sys::*;
use trefoil_util::fork::Generation;
use trefoil_util::sync::Mutex;

use crate::api::Table;
use crate::core::{
    CommandBuffer, Context, Device, Event, Kernel, Memory, MutableCommand, Platform, Program,
    Queue, Sampler, Semaphore,
};
use crate::error::Result;

/// The first field of each object.
#[repr(C)]
pub struct Header {
    /// The ICD loader reads this through the handle.
    dispatch: &'static Table,
    /// A loader that knows version 2 of `cl_khr_icd` goes by this instead.
    dispatch_data: AtomicPtr<c_void>,
    tag: AtomicU32,
    /// The application's references. Each owns one count of the object's `Arc`.
    references: AtomicU32,
    made_in: Generation,
}

/// What the loader wants in the header of every object.
static DISPATCH_DATA: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

impl Header {
    pub fn new<T: Object>() -> Self {
        let tag = AtomicU32::new(T::TAG);
        let (references, made_in) = (AtomicU32::new(0), Generation::current());
        let dispatch_data = AtomicPtr::new(DISPATCH_DATA.load(Relaxed));
        Self { dispatch: &crate::api::DISPATCH, dispatch_data, tag, references, made_in }
    }

    /// Gives the loader's data to this object, and to all that are made later.
    pub fn set_dispatch_data(&self, data: *mut c_void) {
        DISPATCH_DATA.store(data, Relaxed);
        self.dispatch_data.store(data, Relaxed);
    }
}

impl Drop for Header {
    fn drop(&mut self) {
        // A handle that is used after its release then tends to give an error, not a crash.
        self.tag.store(0, Relaxed);
    }
}

/// An object that the application names by its address.
///
/// # Safety
/// The type is `repr(C)`, starts with a [`Header`] and is only ever made inside an `Arc`.
pub unsafe trait Object: Sized {
    const NAME: &str;
    /// The error for a handle that is not of this type.
    const INVALID: cl_int;
    const TAG: u32 = 0x7ef0_1100 + Self::INVALID.unsigned_abs();

    fn header(&self) -> &Header;

    /// The context that hears of errors in calls on this object.
    fn owner(this: &Arc<Self>) -> Option<&Arc<Context>>;

    fn handle(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    fn reference_count(&self) -> cl_uint {
        self.header().references.load(Relaxed)
    }

    /// Gives the application one more reference.
    fn retain(self: Arc<Self>) -> *mut c_void {
        self.header().references.fetch_add(1, Relaxed);
        Arc::into_raw(self).cast_mut().cast()
    }

    /// Takes one reference from the application.
    fn release(self: Arc<Self>) -> Result<()> {
        let held = self.header().references.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1));
        ensure!(held.is_ok(), Self::INVALID, "the {} was released too often", Self::NAME);
        // SAFETY: this is the count that `retain` left behind.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self)) };
        Ok(())
    }

    /// Whether it is in a context from before a fork. Threads that this process lacks may have
    /// left it locked or half changed, and its memory on a GPU is the parent's.
    fn is_inherited(self: &Arc<Self>) -> bool {
        !self.header().made_in.is_current() && Self::owner(self).is_some()
    }

    /// # Safety
    /// `handle` is null, or names a live object of any type and any platform.
    unsafe fn from_handle(handle: *mut c_void) -> Result<Arc<Self>> {
        // SAFETY: the same condition.
        let object = unsafe { Self::from_any_handle(handle) }?;
        ensure!(
            !object.is_inherited(),
            CL_OUT_OF_RESOURCES,
            "the {} was made before this process was forked; a child must make its own context",
            Self::NAME
        );
        Ok(object)
    }

    /// Also takes an inherited object.
    ///
    /// # Safety
    /// As for [`Self::from_handle`].
    unsafe fn from_any_handle(handle: *mut c_void) -> Result<Arc<Self>> {
        let header = handle.cast::<Header>().cast_const();
        // SAFETY: all platforms' objects start with a dispatch table, and ours with a header.
        let is_ours = !header.is_null()
            && header.is_aligned()
            && unsafe {
                header.cast::<*const Table>().read() == &crate::api::DISPATCH
                    && (*header).tag.load(Relaxed) == Self::TAG
            };
        ensure!(is_ours, Self::INVALID, "{handle:p} is not a valid {}", Self::NAME);
        // SAFETY: the tag shows the type, and the object lives in an `Arc`.
        unsafe {
            Arc::increment_strong_count(handle.cast::<Self>());
            Ok(Arc::from_raw(handle.cast()))
        }
    }
}

macro_rules! objects {
    ($($type:ident: $name:literal, $invalid:ident, |$this:pat_param| $owner:expr;)*) => {$(
        const _: () = assert!(std::mem::offset_of!($type, header) == 0);

        // SAFETY: the header's place is asserted above, and each constructor returns an `Arc`.
        unsafe impl Object for $type {
            const NAME: &str = $name;
            const INVALID: cl_int = $invalid;

            fn header(&self) -> &Header {
                &self.header
            }

            fn owner($this: &Arc<Self>) -> Option<&Arc<Context>> {
                $owner
            }
        }
    )*};
}

objects! {
    Platform: "platform", CL_INVALID_PLATFORM, |_| None;
    Device: "device", CL_INVALID_DEVICE, |_| None;
    Context: "context", CL_INVALID_CONTEXT, |context| Some(context);
    Queue: "command queue", CL_INVALID_COMMAND_QUEUE, |queue| Some(&queue.context);
    Event: "event", CL_INVALID_EVENT, |event| Some(&event.context);
    Memory: "memory object", CL_INVALID_MEM_OBJECT, |memory| Some(&memory.context);
    Sampler: "sampler", CL_INVALID_SAMPLER, |sampler| Some(&sampler.context);
    Semaphore: "semaphore", CL_INVALID_SEMAPHORE_KHR, |semaphore| Some(&semaphore.context);
    Program: "program", CL_INVALID_PROGRAM, |program| Some(&program.context);
    Kernel: "kernel", CL_INVALID_KERNEL, |kernel| Some(&kernel.program.context);
    CommandBuffer: "command buffer", CL_INVALID_COMMAND_BUFFER_KHR, |buffer| Some(&buffer.queue.context);
    MutableCommand: "mutable command", CL_INVALID_MUTABLE_COMMAND_KHR, |it| Some(&it.kernel.program.context);
}

/// The application's destructor callbacks for one object.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn add(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        self.0.get_mut().drain(..).rev().for_each(|callback| callback());
    }
}
