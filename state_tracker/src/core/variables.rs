//! A loaded program's variables. They lie apart from its code, so that all its variants share them.

use std::sync::Arc;

use opencl_sys::CL_INVALID_BINARY;
use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::{HostMemory, Layout, Resource, Transfer};

use super::Device;
use crate::error::Result;

#[derive(Default)]
pub struct Variables {
    /// The memory that holds the variables, or `None` for a program that has none.
    pub resource: Option<Arc<dyn Resource>>,
    /// The address of their start, which is aligned within the resource.
    pub address: u64,
    pub declared_size: u64,
}

impl Variables {
    pub fn new(device: &Device, described: &trefoil_abi::Variables) -> Result<Self> {
        let trefoil_abi::Variables { ref segment, alignment, declared_size } = *described;
        if segment.size == 0 {
            return Ok(Self { declared_size, ..Self::default() });
        }
        ensure!(
            alignment.is_power_of_two(),
            CL_INVALID_BINARY,
            "the program's variables have an alignment of {alignment}"
        );
        let size = segment.size.saturating_add((alignment as usize).saturating_sub(MAX_ALIGNMENT));
        ensure!(
            size as u64 <= device.caps().max_allocation_size,
            CL_INVALID_BINARY,
            "the program's variables take {size} bytes, which is more than the device can allocate"
        );
        let resource = device.screen.create_resource(size)?;
        let address = resource.address().next_multiple_of(alignment);
        let bytes = segment.relocate(address, |_| None);
        let bytes = bytes.map_err(|cause| error!(CL_INVALID_BINARY, "the variables: {cause}"))?;
        let start = (address - resource.address()) as usize;
        device.transfer_now(|context| {
            context.fill(&resource, Layout::linear(0, size), [size, 1, 1], &[0])?;
            if bytes.is_empty() {
                return Ok(());
            }
            let source = HostMemory::allocate(bytes.len())?;
            source.write(0, &bytes);
            context.write(&resource, &source, Transfer::linear(start, 0, bytes.len()))
        })?;
        Ok(Self { resource: Some(resource), address, declared_size })
    }
}
