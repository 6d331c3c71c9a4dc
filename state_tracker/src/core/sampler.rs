//! A sampler: how a kernel's reads of an image are addressed and filtered.

use std::sync::Arc;

use opencl_sys::*;
use trefoil_abi::clk;
use trefoil_pipe as pipe;

use super::Context;
use crate::error::Result;
use crate::object::Header;

#[repr(C)]
pub struct Sampler {
    pub header: Header,
    pub context: Arc<Context>,
    pub normalized_coords: cl_bool,
    pub addressing_mode: cl_addressing_mode,
    pub filter_mode: cl_filter_mode,
    /// The properties, as the application gave them.
    pub properties: Vec<cl_sampler_properties>,
    /// The driver's sampler for each of the context's [domains](Context::domains).
    pub objects: Arc<[Arc<dyn pipe::Sampler>]>,
}

impl Sampler {
    pub fn new(
        context: Arc<Context>,
        normalized_coords: cl_bool,
        addressing_mode: cl_addressing_mode,
        filter_mode: cl_filter_mode,
        properties: Vec<cl_sampler_properties>,
    ) -> Result<Arc<Self>> {
        context.check_has_images()?;
        ensure!(
            normalized_coords <= CL_TRUE,
            CL_INVALID_VALUE,
            "{normalized_coords} is not a boolean"
        );
        let addressing = match addressing_mode {
            CL_ADDRESS_NONE => clk::ADDRESS_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => clk::ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_CLAMP => clk::ADDRESS_CLAMP,
            CL_ADDRESS_REPEAT => clk::ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => clk::ADDRESS_MIRRORED_REPEAT,
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not an addressing mode"),
        };
        let filter = match filter_mode {
            CL_FILTER_NEAREST => clk::FILTER_NEAREST,
            CL_FILTER_LINEAR => clk::FILTER_LINEAR,
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not a filter mode"),
        };
        let bits = normalized_coords | addressing | filter;
        let objects = context.domains.iter().map(|device| device.screen.create_sampler(bits));
        let objects = objects.collect::<pipe::Result<_>>()?;
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            context,
            normalized_coords,
            addressing_mode,
            filter_mode,
            properties,
            objects,
        }))
    }
}
