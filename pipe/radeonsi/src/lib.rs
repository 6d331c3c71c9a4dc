//! The driver for AMD GPUs: PM4 packets on a compute ring of the amdgpu kernel driver.
//!
//! A `context` turns commands into the packets of a `stream`, collects them with their
//! buffers in a `batch`, and hands that to its `timeline`, which holds it until it has run.
//! An `estimate` of each command's time decides where batches and grids are cut, and the
//! `footprint` of the running ones whether it waits for them. A `list` keeps packets for many runs.

#![forbid(unsafe_code)]

mod batch;
mod blit;
mod caps;
mod card;
mod clock;
mod context;
mod dispatch;
mod error;
mod estimate;
mod footprint;
mod image;
mod internal;
mod list;
mod program;
mod resource;
mod scratch;
mod screen;
mod sdma;
mod shape;
mod stream;
mod switches;
mod timeline;
mod transfer;

use std::sync::Arc;

use trefoil_pipe::Screen;
use trefoil_util::debug;

/// A screen for each card of a generation that the driver knows.
pub fn screens() -> Vec<Arc<dyn Screen>> {
    let mut screens: Vec<Arc<dyn Screen>> = Vec::new();
    for device in trefoil_winsys_amdgpu::devices() {
        let id = device.info().device.device_id;
        match card::Card::new(device) {
            Ok(card) => screens.push(Arc::new(screen::AmdScreen::new(card))),
            Err(cause) => debug!(Devices, "passing over the AMD device {id:#06x}: {cause}"),
        }
    }
    screens
}
