//! Where a card sits in the machine.

/// A PCI address, which Linux writes as `0000:c1:00.0`. Devices are listed in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}
