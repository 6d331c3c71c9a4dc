//! Turns a function that returns `Result` into a C entry point.
//!
//! Each parameter is an [`Argument`], so a handle arrives checked and converted. No
//! panic gets out, and an error is reported to the context of the first parameter.
//!
//! | Attribute | The function returns | The entry point also takes | and returns |
//! |---|---|---|---|
//! | `#[apply(status)]` | `()` | | the code |
//! | `#[apply(create)]` | a [`Created`] | `errcode_ret` | the handle |
//! | `#[apply(query)]` | an [`Info`](super::info::Info) | size, value, `size_ret` | the code |
//! | `#[apply(enqueue)]` | a [`Command`] for the first parameter | wait list, `event` | the code |
//! | `#[apply(record)]` | an [`Entry`](crate::core::Entry) for the first parameter | sync-points, `mutable_handle` | the code |
//! | `#[apply(plain)]` | a value | | it, or the default |

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;
use trefoil_util::trace::{Kind, Timer};

use super::argument::{Argument, In, Out};
use crate::core::{Command, Context, Event, Queue};
use crate::error::{Result, catch_panic};
use crate::object::Object;

/// Declares the C function. `$extra` are the parameters that the Rust function does not see.
macro_rules! entry_point {
    (
        $(#[$attribute:meta])*
        fn $name:ident($first:ident: $first_type:ty $(, $rest:ident: $rest_type:ty)* $(,)?) -> $result:ty $body:block
        + ($($extra:ident: $extra_type:ty),*) -> $c_result:ty
        where
            $(let mut $variable:ident = $initial:expr;)?
            |$function:pat_param, $first_value:pat_param| $run:expr,
            |$outcome:ident| $finish:expr
    ) => {
        $(#[$attribute])*
        pub unsafe extern "C" fn $name(
            $first: <$first_type as super::argument::Argument>::C,
            $($rest: <$rest_type as super::argument::Argument>::C,)*
            $($extra: <$extra_type as super::argument::Argument>::C,)*
        ) -> $c_result {
            fn body($first: $first_type, $($rest: $rest_type),*) -> $result $body

            $(let mut $variable = $initial;)?
            // SAFETY: these are the application's arguments, which the specification obliges it to make valid.
            unsafe {
                $(let $extra = <$extra_type as super::argument::Unchecked>::from_c($extra);)*
                let $outcome = super::entry::guard::<$first_type, _>(stringify!($name), $first, |first| {
                    $(let $rest = <$rest_type as super::argument::Argument>::convert($rest)?;)*
                    let ($function, $first_value) = (|first| body(first, $($rest),*), first);
                    $run
                });
                $finish
            }
        }
    };
}

macro_rules! status {
    ($($function:tt)*) => {
        entry_point! {
            $($function)* + () -> cl_int
            where |body, first| body(first), |outcome| super::entry::code(&outcome)
        }
    };
}

macro_rules! create {
    ($($function:tt)*) => {
        entry_point! {
            $($function)* + (errcode: Out<cl_int>) -> *mut c_void
            where
                let mut handle = std::ptr::null_mut();
                |body, first| super::entry::Created::hand_over(body(first)?, &mut handle),
                |outcome| {
                    errcode.write(super::entry::code(&outcome));
                    handle
                }
        }
    };
}

macro_rules! query {
    ($($function:tt)*) => {
        entry_point! {
            $($function)* + (size: usize, value: Out<c_void>, size_ret: Out<usize>) -> cl_int
            where
                |body, first| body(first)?.answer(size, value, size_ret),
                |outcome| super::entry::code(&outcome)
        }
    };
}

macro_rules! enqueue {
    ($($function:tt)*) => {
        entry_point! {
            $($function)* + (count: cl_uint, wait_list: In<cl_event>, event: Out<cl_event>) -> cl_int
            where
                |body, queue| super::entry::submit(&queue, count, wait_list, event, || body(queue.clone())),
                |outcome| super::entry::code(&outcome)
        }
    };
}

macro_rules! record {
    ($($function:tt)*) => {
        entry_point! {
            $($function)* + (
                count: cl_uint,
                wait_list: In<cl_sync_point_khr>,
                sync_point: Out<cl_sync_point_khr>,
                handle: Out<cl_mutable_command_khr>
            ) -> cl_int
            where
                |body, buffer| {
                    let points = (count, wait_list, sync_point);
                    crate::api::command_buffer::add(&buffer, points, handle, || body(buffer.clone()))
                },
                |outcome| super::entry::code(&outcome)
        }
    };
}

/// As `enqueue`, and declares the call that `#[recorded_by(…)]` names too, which puts the same
/// command into a command buffer.
macro_rules! recordable {
    (
        #[recorded_by($recorder:ident)]
        fn $name:ident($queue:ident: Arc<Queue> $(, $rest:ident: $type:ty)* $(,)?) -> $result:ty $body:block
    ) => {
        enqueue! { fn $name($queue: Arc<Queue> $(, $rest: $type)*) -> $result $body }
        record! {
            fn $recorder(
                buffer: Arc<CommandBuffer>,
                other: UserData,
                properties: In<cl_command_properties_khr>
                $(, $rest: $type)*
            ) -> Result<Entry> {
                fn command($queue: Arc<Queue> $(, $rest: $type)*) -> $result $body

                super::command_buffer::check_unused(other, properties)?;
                Ok(Entry::transfer(command(buffer.queue.clone() $(, $rest)*)?.work))
            }
        }
    };
}

macro_rules! plain {
    ($(#[$attribute:meta])* fn $name:ident $parameters:tt -> Result<$value:ty> $body:block) => {
        entry_point! {
            $(#[$attribute])* fn $name $parameters -> Result<$value> $body + () -> $value
            where |body, first| body(first), |outcome| outcome.unwrap_or_default()
        }
    };
}

/// Converts the first argument, runs `body`, and reports a failure.
///
/// # Safety
/// As for [`Argument::convert`].
pub unsafe fn guard<A: Argument + Clone, T>(
    name: &str,
    first: A::C,
    body: impl FnOnce(A) -> Result<T>,
) -> Result<T> {
    let _timer = Timer::start(Kind::Call, name);
    // SAFETY: the caller's condition.
    let (handle, first) = (first, unsafe { A::convert(first) });
    // A callback may release the object during the call.
    let kept = first.as_ref().ok().cloned();
    let outcome = catch_panic(|| body(first?));
    // This may end the object and all that it holds. The call has had its effect by now.
    let _ = catch_panic(|| {
        if let Err(error) = &outcome {
            // SAFETY: the object is kept, or else no callback has run.
            Context::report(unsafe { A::context(handle) }.as_deref(), name, error);
        }
        drop(kept);
        Ok(())
    });
    outcome
}

pub fn code<T>(outcome: &Result<T>) -> cl_int {
    outcome.as_ref().map_or_else(|error| error.code, |_| CL_SUCCESS)
}

/// What a call with an `errcode_ret` returns.
pub trait Created {
    fn hand_over(self, handle: &mut *mut c_void) -> Result<()>;
}

impl<T: Object> Created for Arc<T> {
    fn hand_over(self, handle: &mut *mut c_void) -> Result<()> {
        self.retain().hand_over(handle)
    }
}

impl Created for *mut c_void {
    fn hand_over(self, handle: &mut *mut c_void) -> Result<()> {
        Flawed(self, Ok(())).hand_over(handle)
    }
}

/// A handle that the application gets even with an error.
pub struct Flawed(pub *mut c_void, pub Result<()>);

impl Created for Flawed {
    fn hand_over(self, handle: &mut *mut c_void) -> Result<()> {
        *handle = self.0;
        self.1
    }
}

/// Enqueues the command that `make` gives. The wait list is checked first, as `make` may have effects.
pub fn submit(
    queue: &Arc<Queue>,
    count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
    make: impl FnOnce() -> Result<Command>,
) -> Result<()> {
    let wait_list = events_of(queue, count, wait_list)?;
    let enqueued = queue.enqueue(make()?, &wait_list)?;
    if !event.is_null() {
        event.write(enqueued.retain());
    }
    Ok(())
}

/// Checks the wait list of any command but an acquire of OpenGL's objects.
pub fn events_of(
    queue: &Queue,
    count: cl_uint,
    wait_list: In<cl_event>,
) -> Result<Vec<Arc<Event>>> {
    let wait_list = any_events_of(queue, count, wait_list)?;
    ensure!(
        wait_list.iter().all(|event| event.command_type != CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR),
        CL_INVALID_EVENT,
        "only clEnqueueAcquireGLObjects can wait for the event of a sync object"
    );
    Ok(wait_list)
}

pub fn any_events_of(
    queue: &Queue,
    count: cl_uint,
    wait_list: In<cl_event>,
) -> Result<Vec<Arc<Event>>> {
    ensure!(
        wait_list.is_null() == (count == 0),
        CL_INVALID_EVENT_WAIT_LIST,
        "the wait list and its length of {count} disagree"
    );
    let wait_list = wait_list.objects::<Event>(count);
    let wait_list =
        wait_list.map_err(|cause| error!(CL_INVALID_EVENT_WAIT_LIST, "{}", cause.message))?;
    wait_list.iter().try_for_each(|earlier| queue.context.check_owns(earlier))?;
    Ok(wait_list)
}
