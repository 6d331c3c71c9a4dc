//! Runs the constructors of a C++ program's variables, once it has been loaded.

use std::sync::Arc;

use opencl_sys::CL_INVALID_BINARY;
use trefoil_pipe::ResourceUse;

use super::device::drain;
use super::hostcall::Hostcalls;
use super::kernarg::Kernarg;
use super::program::Loaded;
use super::{Device, Grid, KernelCode};
use crate::error::Result;

/// The compiler has made a kernel of them, which one work-item runs.
pub fn run(device: &Device, loaded: &Arc<Loaded>) -> Result<()> {
    if let Some(index) = loaded.kernels.iter().position(|kernel| kernel.is_constructor) {
        let takes_nothing = loaded.kernels[index].arguments.is_empty();
        ensure!(
            takes_nothing,
            CL_INVALID_BINARY,
            "the binary is damaged: its constructor has arguments"
        );
        let code = KernelCode { loaded: loaded.clone(), index };
        let context = &mut *device.screen.create_context(trefoil_pipe::Priority::Medium)?;
        let mut header = Grid::new(1, [0; 3], [1; 3])?.header([1; 3], device.caps())?;
        let mut resources = Vec::from_iter(loaded.variables.resource.clone());
        let hostcalls = code.info().usage.calls_host.then(Hostcalls::default);
        let mut listener = hostcalls.map(|it| it.listen(device, context, None)).transpose()?;
        if let Some(listener) = &listener {
            listener.connect(&mut header);
            resources.extend_from_slice(listener.resources());
        }
        let mut kernarg = Kernarg::new(&code);
        kernarg.check_memory(&code, device.caps())?;
        kernarg.set_header(header);
        let resources = Vec::from_iter(resources.into_iter().map(ResourceUse::any));
        context.launch(kernarg.launch(&code, &resources))?;
        drain(context)?;
        listener.as_mut().map_or(Ok(()), |listener| listener.finish(code.info(), &kernarg))?;
    }
    Ok(())
}
