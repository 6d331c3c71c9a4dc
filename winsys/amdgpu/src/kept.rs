//! A buffer that is kept between its uses, unless an allocation needs its memory.

use std::sync::Arc;

use trefoil_util::reclaim::{self, Shrinker};
use trefoil_util::sync::Mutex;

use crate::{Buffer, Device, Heap, Result};

/// It holds only zeros and what its owner has written.
pub struct KeptBuffer {
    device: Arc<Device>,
    heap: Heap,
    buffer: Mutex<Option<Arc<Buffer>>>,
}

impl KeptBuffer {
    pub fn new(device: &Arc<Device>, heap: Heap) -> Arc<Self> {
        let kept = Arc::new(Self { device: device.clone(), heap, buffer: Mutex::default() });
        reclaim::register(Arc::<Self>::downgrade(&kept));
        kept
    }

    /// The kept buffer if it has `size` bytes, or else a new one.
    pub fn at_least(&self, size: usize) -> Result<Arc<Buffer>> {
        let serves = |buffer: &Arc<Buffer>| buffer.size() >= size && !buffer.was_wiped();
        let kept = self.buffer.lock().take().filter(serves);
        let buffer = kept.map_or_else(|| Buffer::zeroed(&self.device, self.heap, size), Ok)?;
        Ok(self.buffer.lock().insert(buffer).clone())
    }
}

impl Shrinker for KeptBuffer {
    fn shrink(&self) {
        if self.device.space.can_free()
            && let Some(mut buffer) = reclaim::lock(&self.buffer)
        {
            // A submission that still uses it holds it too.
            *buffer = None;
        }
    }
}
