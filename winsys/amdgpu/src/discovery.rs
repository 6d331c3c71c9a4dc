//! Finds the render nodes of the amdgpu driver.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{major, minor};
use trefoil_util::pci::PciAddress;
use trefoil_util::{debug, reclaim};

use crate::Device;
use crate::node::Node;

/// The cards that this process may use, in the order of their PCI addresses.
pub fn devices() -> Vec<Arc<Device>> {
    let mut devices = Vec::new();
    for entry in fs::read_dir("/dev/dri").into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"renderD") {
            match open(&entry.path()) {
                Ok(device) => devices.push(device),
                Err(cause) => debug!(Devices, "passing over {}: {cause}", entry.path().display()),
            }
        }
    }
    devices.sort_by_key(|device| device.info().pci_address);
    devices
}

/// Asks sysfs first: opening another vendor's node would wake its card.
fn open(path: &Path) -> io::Result<Arc<Device>> {
    let number = rustix::fs::stat(path)?.st_rdev;
    let uevent = format!("/sys/dev/char/{}:{}/device/uevent", major(number), minor(number));
    let uevent = fs::read_to_string(uevent)?;
    let value = |key| uevent.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    if value("DRIVER") != Some("amdgpu") {
        return Err(io::Error::other("its kernel driver is not amdgpu"));
    }
    let pci_address = value("PCI_SLOT_NAME").and_then(parse_slot);
    let pci_address = pci_address.ok_or_else(|| io::Error::other("it has no PCI address"))?;
    // The copy is never a standard stream's descriptor, which the host may have closed and may reuse.
    let node = File::options().read(true).write(true).open(path)?.try_clone()?;
    let device = Arc::new(Device::new(Node(node), pci_address)?);
    reclaim::register(Arc::<Device>::downgrade(&device));
    Ok(device)
}

/// Such as `0000:c1:00.0`.
fn parse_slot(name: &str) -> Option<PciAddress> {
    let mut numbers = name.split([':', '.']).map(|digits| u32::from_str_radix(digits, 16).ok());
    let domain = numbers.next()??;
    let mut byte = || u8::try_from(numbers.next()??).ok();
    Some(PciAddress { domain, bus: byte()?, device: byte()?, function: byte()? })
}
