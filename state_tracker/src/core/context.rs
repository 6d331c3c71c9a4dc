//! A set of devices that share memory objects, programs and events.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use trefoil_util::debug;
use trefoil_util::sync::Mutex;
use trefoil_winsys_gl::ShareGroup;

use super::addresses::AddressBook;
use super::heap::Heap;
use super::storage::MAX_DOMAINS;
use super::{Device, Queue};
use crate::error::{Error, Result};
use crate::object::{Destructors, Header, Object};

/// The application's callback for errors.
pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub header: Header,
    pub devices: Vec<Arc<Device>>,
    /// The devices that have memory of their own: the roots of `devices`.
    pub domains: Arc<[Arc<Device>]>,
    /// The properties, as the application gave them.
    pub properties: Vec<cl_context_properties>,
    /// The share group of the OpenGL context that it was made from.
    pub gl: Option<Arc<ShareGroup>>,
    pub heap: Heap,
    pub(super) addresses: AddressBook,
    /// The default on-device queues, of which each device has at most one.
    default_device_queues: Mutex<Vec<Weak<Queue>>>,
    listener: Option<Listener>,
    pub destructors: Destructors,
    /// Whether any of its events or memory objects has ever had a callback.
    pub has_callbacks: AtomicBool,
}

impl Context {
    pub fn new(
        devices: &[Arc<Device>],
        properties: Vec<cl_context_properties>,
        gl: Option<ShareGroup>,
        listener: Option<Listener>,
    ) -> Result<Arc<Self>> {
        let domains = distinct(devices.iter().map(Device::root));
        ensure!(
            domains.len() <= MAX_DOMAINS,
            CL_OUT_OF_RESOURCES,
            "a context holds at most {MAX_DOMAINS} devices"
        );
        if let Err(error) = domains.iter().try_for_each(|device| device.check_available()) {
            listener.inspect(|listener| listener(&describe("making a context", &error)));
            return Err(error);
        }
        domains.iter().for_each(|device| device.count_context());
        let domains = domains.into();
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            devices: distinct(devices),
            heap: Heap::new(&domains),
            domains,
            properties,
            gl: gl.map(Arc::new),
            addresses: AddressBook::default(),
            default_device_queues: Mutex::default(),
            listener,
            destructors: Destructors::default(),
            has_callbacks: AtomicBool::new(false),
        }))
    }

    pub fn any_device(&self, test: impl Fn(&Device) -> bool) -> bool {
        self.devices.iter().any(|device| test(device))
    }

    pub fn check_has(&self, device: &Device) -> Result<()> {
        ensure!(
            device.index_in(&self.devices).is_some(),
            CL_INVALID_DEVICE,
            "{} is not a device of the context",
            device.name()
        );
        Ok(())
    }

    pub fn check_has_images(&self) -> Result<()> {
        ensure!(
            self.any_device(Device::has_images),
            CL_INVALID_OPERATION,
            "no device of the context has images"
        );
        Ok(())
    }

    pub fn default_device_queue(&self, device: &Arc<Device>) -> Option<Arc<Queue>> {
        let queues = self.default_device_queues.lock();
        queues.iter().filter_map(Weak::upgrade).find(|queue| Arc::ptr_eq(&queue.device, device))
    }

    pub fn set_default_device_queue(&self, queue: &Arc<Queue>) {
        let mut queues = self.default_device_queues.lock();
        queues.retain(|old| {
            old.upgrade().is_some_and(|old| !Arc::ptr_eq(&old.device, &queue.device))
        });
        queues.push(Arc::downgrade(queue));
    }

    /// The largest allocation that any of the devices allows.
    pub fn max_allocation_size(&self) -> usize {
        self.devices
            .iter()
            .map(|device| device.caps().max_allocation_size as usize)
            .max()
            .unwrap_or(0)
    }

    /// Checks that an object was made in this context.
    pub fn check_owns<T: Object>(&self, object: &Arc<T>) -> Result<()> {
        ensure!(
            T::owner(object).is_some_and(|owner| std::ptr::eq(&**owner, self)),
            CL_INVALID_CONTEXT,
            "the {} belongs to another context",
            T::NAME
        );
        Ok(())
    }

    /// Tells the user, and the application if there is a context, why something failed.
    pub fn report(context: Option<&Self>, subject: &str, error: &Error) {
        let text = describe(subject, error);
        debug!(Api, "{text}");
        if let Some(listener) = context.and_then(|context| context.listener.as_ref()) {
            listener(&text);
        }
    }
}

fn describe(subject: &str, error: &Error) -> String {
    format!("{subject}: error {}: {}", error.code, error.message)
}

/// The devices in their order, each once.
pub fn distinct<'a>(devices: impl IntoIterator<Item = &'a Arc<Device>>) -> Vec<Arc<Device>> {
    let mut found = Vec::new();
    for device in devices {
        if device.index_in(&found).is_none() {
            found.push(device.clone());
        }
    }
    found
}
