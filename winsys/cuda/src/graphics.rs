//! OpenGL's objects as CUDA sees them. Every call needs a current context of their share group.

use std::sync::Arc;

use crate::api::{ArrayDescriptor, Handle, Memcpy3d, Side, call_in};
use crate::{Context, Error, Result, Stream};

pub struct GraphicsResource {
    context: Arc<Context>,
    handle: Handle,
    /// The face and the level of an image.
    part: Option<[u32; 2]>,
    /// The bytes in a row, the rows, and the slices.
    extent: [usize; 3],
}

impl GraphicsResource {
    pub fn of_buffer(context: &Arc<Context>, name: u32, size: usize) -> Result<Self> {
        let mut handle = Handle::default();
        call_in!(context, cuGraphicsGLRegisterBuffer(&mut handle, name, 0))?;
        Ok(Self { context: context.clone(), handle, part: None, extent: [size, 1, 1] })
    }

    pub fn of_image(
        context: &Arc<Context>,
        [name, target]: [u32; 2],
        face_and_level: [u32; 2],
        extent: [usize; 3],
    ) -> Result<Self> {
        let mut handle = Handle::default();
        call_in!(context, cuGraphicsGLRegisterImage(&mut handle, name, target, 0))?;
        Ok(Self { context: context.clone(), handle, part: Some(face_and_level), extent })
    }

    /// Takes the object from OpenGL, for the stream's later work.
    pub fn map(&self, stream: &Stream) -> Result<()> {
        call_in!(self.context, cuGraphicsMapResources(1, &self.handle, stream.handle))
    }

    /// Gives the object back, once the stream's earlier work is done.
    pub fn unmap(&self, stream: &Stream) -> Result<()> {
        call_in!(self.context, cuGraphicsUnmapResources(1, &self.handle, stream.handle))
    }

    /// Copies the mapped object to memory without gaps, or back from there.
    pub fn copy(&self, stream: &Stream, address: u64, is_to_object: bool) -> Result<()> {
        let extent @ [row, rows, _] = self.extent;
        let Some(array) = self.array()? else {
            let object = self.address()?;
            let [to, from] = if is_to_object { [object, address] } else { [address, object] };
            return call_in!(self.context, cuMemcpyAsync(to, from, row, stream.handle));
        };
        let (object, memory) = (Side::array(array), Side::device(address, row, rows));
        let [to, from] = if is_to_object { [object, memory] } else { [memory, object] };
        call_in!(self.context, cuMemcpy3DAsync_v2(&Memcpy3d { from, to, extent }, stream.handle))
    }

    /// Fails unless the mapped object has the size that it was registered with.
    pub fn check_size(&self) -> Result<()> {
        let Some(array) = self.array()? else { return self.address().map(drop) };
        let mut found = ArrayDescriptor::default();
        call_in!(self.context, cuArray3DGetDescriptor_v2(&mut found, array))?;
        let channel_size = match found.format {
            0x01 | 0x08 => 1,
            0x02 | 0x09 | 0x10 => 2,
            0x03 | 0x0a | 0x20 => 4,
            other => return Err(Error::Failed(format!("the array has the format {other:#x}"))),
        };
        let [width, height, depth] = found.size;
        match [width * channel_size * found.channel_count as usize, height.max(1), depth.max(1)] {
            extent if extent == self.extent => Ok(()),
            extent => {
                Err(Error::Failed(format!("the array has {extent:?} bytes, not {:?}", self.extent)))
            }
        }
    }

    /// A mapped image's array. It may be another after each map, and so may a buffer's address.
    fn array(&self) -> Result<Option<Handle>> {
        let (Some([face, level]), mut array) = (self.part, Handle::default()) else {
            return Ok(None);
        };
        call_in!(
            self.context,
            cuGraphicsSubResourceGetMappedArray(&mut array, self.handle, face, level)
        )?;
        Ok(Some(array))
    }

    fn address(&self) -> Result<u64> {
        let (mut address, mut size) = (0, 0);
        call_in!(
            self.context,
            cuGraphicsResourceGetMappedPointer_v2(&mut address, &mut size, self.handle)
        )?;
        let fits = size >= self.extent[0];
        fits.then_some(address)
            .ok_or_else(|| Error::Failed(format!("the buffer has only {size} bytes")))
    }
}

impl Drop for GraphicsResource {
    fn drop(&mut self) {
        let _ = call_in!(self.context, cuGraphicsUnregisterResource(self.handle));
    }
}
