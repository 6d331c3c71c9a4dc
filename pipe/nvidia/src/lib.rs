//! The NVIDIA driver: PTX, streams and events, through the CUDA driver API.

mod caps;
mod context;
mod copy;
mod error;
mod fence;
mod gl;
mod image;
mod list;
mod program;
mod replay;
mod resource;
mod screen;
mod staging;
mod streams;

use std::sync::Arc;

use trefoil_pipe::Screen;
use trefoil_util::debug;
use trefoil_winsys_cuda as cuda;

/// Makes a screen for each card that can be used.
pub fn screens() -> Vec<Arc<dyn Screen>> {
    let passed_over = |error: &cuda::Error| debug!(Devices, "no NVIDIA device: {error}");
    let devices = cuda::devices().inspect_err(passed_over).unwrap_or_default();
    let screens = devices
        .into_iter()
        .filter_map(|device| screen::NvidiaScreen::new(device).inspect_err(passed_over).ok());
    screens.map(|screen| Arc::new(screen) as Arc<dyn Screen>).collect()
}
