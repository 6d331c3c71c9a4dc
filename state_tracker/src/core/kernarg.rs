//! A kernarg segment that is being filled in, with the images and samplers that it names.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::bytes_of;
use opencl_sys::*;
use trefoil_abi::check::Extent;
use trefoil_abi::launch::{BufferArgument, LaunchHeader, LocalArgument};
use trefoil_abi::{Argument, Coarsening, KernelInfo};
use trefoil_pipe::{self as pipe, Binding, ComputeCaps, ResourceUse};

use super::KernelCode;
use super::kernel::next_local_offset;
use crate::error::Result;

pub struct Kernarg {
    pub bytes: Vec<u8>,
    dynamic_local_size: usize,
    images: Vec<Binding<dyn pipe::Image>>,
    samplers: Vec<Binding<dyn pipe::Sampler>>,
    /// The address of the program's variables, which goes into every header.
    variables: u64,
    /// The kernel, if it is checked and so has a table of extents.
    checked: Option<KernelCode>,
}

impl Kernarg {
    pub fn new(code: &KernelCode) -> Self {
        Self {
            bytes: vec![0; code.info().kernarg_size as usize],
            dynamic_local_size: 0,
            images: Vec::new(),
            samplers: Vec::new(),
            variables: code.loaded.variables.address,
            checked: code.info().checks.as_ref().map(|_| code.clone()),
        }
    }

    pub fn header(&self) -> LaunchHeader {
        bytemuck::pod_read_unaligned(&self.bytes[..size_of::<LaunchHeader>()])
    }

    pub fn set_header(&mut self, header: LaunchHeader) {
        let header = LaunchHeader { variables: self.variables, ..header };
        self.bytes[..size_of::<LaunchHeader>()].copy_from_slice(bytes_of(&header));
    }

    pub fn put(&mut self, argument: &Argument, bytes: &[u8]) {
        self.bytes[argument.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Passes the whole of some memory.
    pub fn put_buffer(&mut self, argument: &Argument, extent: Extent) {
        self.put(argument, bytes_of(&BufferArgument::whole(extent.base, extent.size())));
        self.put_extent(argument, extent);
    }

    /// An argument's index, if the kernel is checked.
    pub fn object_of(&self, argument: &Argument) -> Option<usize> {
        self.checked.as_ref()?.info().arguments.iter().position(|it| it.offset == argument.offset)
    }

    pub fn put_extent(&mut self, argument: &Argument, extent: Extent) {
        self.object_of(argument).into_iter().for_each(|object| self.set_extent(object, extent));
    }

    pub fn set_extent(&mut self, object: usize, extent: Extent) {
        if let Some(place) = self.place_of_extent(object) {
            self.bytes[place].copy_from_slice(bytes_of(&extent));
        }
    }

    pub fn extent(&self, object: usize) -> Option<Extent> {
        Some(bytemuck::pod_read_unaligned(&self.bytes[self.place_of_extent(object)?]))
    }

    fn place_of_extent(&self, object: usize) -> Option<Range<usize>> {
        let table = self.checked.as_ref()?.info().checks.as_ref()?.table as usize;
        let start = table + object * size_of::<Extent>();
        (start < self.bytes.len()).then_some(start..start + size_of::<Extent>())
    }

    pub fn put_local(&mut self, argument: &Argument, size: usize) {
        let offset = next_local_offset(self.dynamic_local_size);
        self.dynamic_local_size = offset.saturating_add(size);
        self.put(argument, bytes_of(&LocalArgument { offset: offset as u32 }));
        self.put_extent(argument, Extent::new(0, size as u64));
    }

    pub fn put_image(&mut self, argument: &Argument, image: &Arc<dyn pipe::Image>) {
        self.put(argument, bytes_of(&image.argument()));
        self.images.push(Binding { offset: argument.offset, object: image.clone() });
    }

    pub fn put_sampler(&mut self, argument: &Argument, sampler: &Arc<dyn pipe::Sampler>) {
        self.put(argument, bytes_of(&sampler.argument()));
        self.samplers.push(Binding { offset: argument.offset, object: sampler.clone() });
    }

    pub fn check_memory(&self, code: &KernelCode, caps: &ComputeCaps) -> Result<()> {
        let KernelInfo { name, usage, .. } = code.info();
        let size = usage.local_size.saturating_add(self.dynamic_local_size as u64);
        ensure!(
            size <= caps.max_local_size,
            CL_OUT_OF_RESOURCES,
            "{name} needs {size} bytes of local memory, and the device has {}",
            caps.max_local_size
        );
        ensure!(
            usage.private_size <= caps.max_private_size,
            CL_OUT_OF_RESOURCES,
            "{name} needs {} bytes of private memory for a work-item, and the device has {}",
            usage.private_size,
            caps.max_private_size
        );
        Ok(())
    }

    pub fn launch<'a>(
        &'a self,
        code: &'a KernelCode,
        resources: &'a [ResourceUse],
    ) -> pipe::Launch<'a> {
        let general = pipe::Launch {
            program: &code.loaded.program,
            entry: code.index,
            coarsening: Coarsening::NONE,
            kernarg: &self.bytes,
            dynamic_local_size: self.dynamic_local_size as u32,
            resources,
            indirect: None,
            images: &self.images,
            samplers: &self.samplers,
        };
        general.with_best_variant(code.info())
    }
}
