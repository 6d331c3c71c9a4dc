//! Samplers.

use super::argument::pairs;
use super::prelude::*;

#[apply(create)]
fn clCreateSampler(
    context: Arc<Context>,
    normalized_coords: cl_bool,
    addressing_mode: cl_addressing_mode,
    filter_mode: cl_filter_mode,
) -> Result<Arc<Sampler>> {
    Sampler::new(context, normalized_coords, addressing_mode, filter_mode, Vec::new())
}

#[apply(create)]
fn clCreateSamplerWithProperties(
    context: Arc<Context>,
    properties: In<cl_sampler_properties>,
) -> Result<Arc<Sampler>> {
    let properties = properties.properties(CL_INVALID_VALUE)?;
    let (mut normalized_coords, mut addressing_mode, mut filter_mode) =
        (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    for (name, value) in pairs(&properties) {
        match (cl_uint::try_from(name), cl_uint::try_from(value)) {
            (Ok(CL_SAMPLER_NORMALIZED_COORDS), Ok(value)) => normalized_coords = value,
            (Ok(CL_SAMPLER_ADDRESSING_MODE), Ok(value)) => addressing_mode = value,
            (Ok(CL_SAMPLER_FILTER_MODE), Ok(value)) => filter_mode = value,
            _ => bail!(CL_INVALID_VALUE, "{name:#x} = {value:#x} is not a sampler property"),
        }
    }
    Sampler::new(context, normalized_coords, addressing_mode, filter_mode, properties)
}

#[apply(status)]
fn clRetainSampler(sampler: Reference<Sampler>) -> Result<()> {
    sampler.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseSampler(sampler: Reference<Sampler>) -> Result<()> {
    sampler.release()
}

#[apply(query)]
fn clGetSamplerInfo(sampler: Arc<Sampler>, name: cl_sampler_info) -> Result<Info> {
    Ok(match name {
        CL_SAMPLER_REFERENCE_COUNT => Info::of(sampler.reference_count()),
        CL_SAMPLER_CONTEXT => Info::of(&sampler.context),
        CL_SAMPLER_NORMALIZED_COORDS => Info::of(sampler.normalized_coords),
        CL_SAMPLER_ADDRESSING_MODE => Info::of(sampler.addressing_mode),
        CL_SAMPLER_FILTER_MODE => Info::of(sampler.filter_mode),
        CL_SAMPLER_PROPERTIES => Info::of(&sampler.properties),
        _ => return Err(Info::unknown(name)),
    })
}
