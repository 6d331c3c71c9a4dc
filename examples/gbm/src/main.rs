//! Allocates a picture with libgbm, paints it from a kernel with no copy, and reads it back
//! through libgbm. It does so on each OpenCL device that imports dma-bufs.
//!
//! Usage: `gbm-fill [RENDER_NODE]`

use std::error::Error;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::process::ExitCode;
use std::ptr::{null, null_mut};

use gbm::{BufferObject, BufferObjectFlags, Format};
use opencl_sys::*;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{Device, get_all_devices};
use opencl3::error_codes::ClError;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{ClMem, Image};
use opencl3::program::Program;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WIDTH: u32 = 300;
const HEIGHT: u32 = 200;

const SOURCE: &str = "kernel void paint(write_only image2d_t picture) {
    int x = get_global_id(0), y = get_global_id(1);
    write_imageui(picture, (int2)(x, y), (uint4)(x, y, x ^ y, 255) & 255);
}";

fn main() -> ExitCode {
    let node = std::env::args().nth(1).unwrap_or("/dev/dri/renderD128".into());
    if node.starts_with('-') {
        eprintln!("Usage: gbm-fill [RENDER_NODE]");
        return ExitCode::from(2);
    }
    match run(&node) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gbm-fill: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(node: &str) -> Result<()> {
    let file = File::options().read(true).write(true).open(node);
    let gbm = gbm::Device::new(file.map_err(|cause| format!("{node}: {cause}"))?)?;
    let mut devices: Vec<_> =
        get_all_devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(Device::new).collect();
    devices.retain(|device| {
        device.extensions().is_ok_and(|all| all.contains("cl_khr_external_memory_dma_buf"))
    });
    if devices.is_empty() {
        return Err("no OpenCL device has cl_khr_external_memory_dma_buf".into());
    }
    for device in devices {
        // Without LINEAR the picture would be tiled, in a way that only the graphics driver knows.
        let picture = gbm.create_buffer_object::<()>(
            WIDTH,
            HEIGHT,
            Format::Abgr8888,
            BufferObjectFlags::LINEAR,
        )?;
        paint(&device, &picture)?;
        let wrong =
            picture.map(0, 0, WIDTH, HEIGHT, |map| count_wrong(map.buffer(), map.stride()))?;
        if wrong > 0 {
            return Err(format!("{} got {wrong} pixels wrong", device.name()?).into());
        }
        println!(
            "{}: libgbm sees each of the {WIDTH} x {HEIGHT} pixels as painted.",
            device.name()?
        );
    }
    Ok(())
}

fn paint(device: &Device, picture: &BufferObject<()>) -> Result<()> {
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
    let kernel =
        Kernel::create(&Program::create_and_build_from_source(&context, SOURCE, "")?, "paint")?;
    let image = import(&context, picture)?;

    hand_over(c"clEnqueueAcquireExternalMemObjectsKHR", device, &queue, &image)?;
    // SAFETY: the argument has the type that the kernel declares.
    unsafe {
        ExecuteKernel::new(&kernel)
            .set_arg(&image)
            .set_global_work_sizes(&[WIDTH as usize, HEIGHT as usize])
            .enqueue_nd_range(&queue)?;
    }
    hand_over(c"clEnqueueReleaseExternalMemObjectsKHR", device, &queue, &image)?;
    Ok(queue.finish()?)
}

fn import(context: &Context, picture: &BufferObject<()>) -> Result<Image> {
    // The platform closes the descriptor.
    let dma_buf = picture.fd()?.into_raw_fd();
    let properties = [CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR.into(), dma_buf as u64, 0];
    let format =
        cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT8 };
    let description = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width: WIDTH as usize,
        image_height: HEIGHT as usize,
        image_depth: 1,
        image_array_size: 1,
        image_row_pitch: picture.stride() as usize,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    };
    let (flags, mut code) = (CL_MEM_WRITE_ONLY, CL_SUCCESS);
    // SAFETY: the list of properties ends in zero, and the other pointers are to live values.
    let image = unsafe {
        clCreateImageWithProperties(
            context.get(),
            properties.as_ptr(),
            flags,
            &format,
            &description,
            null_mut(),
            &mut code,
        )
    };
    check(code).map(|()| Image::new(image))
}

/// Calls one of the extension's two functions, which the ICD loader does not export.
fn hand_over(
    name: &std::ffi::CStr,
    device: &Device,
    queue: &CommandQueue,
    image: &Image,
) -> Result<()> {
    let platform = device.platform()?;
    // SAFETY: both functions have this type, and get one live object and no events.
    check(unsafe {
        let address = clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr());
        let function: clEnqueueAcquireExternalMemObjectsKHR_t = std::mem::transmute(address);
        function.ok_or("the platform lacks a function")?(
            queue.get(),
            1,
            &image.get(),
            0,
            null(),
            null_mut(),
        )
    })
}

fn check(code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(ClError(code).into()) }
}

fn count_wrong(bytes: &[u8], stride: u32) -> usize {
    let is_wrong = |&(x, y): &(u32, u32)| {
        bytes[(y * stride + 4 * x) as usize..][..4]
            != [x, y, x ^ y, 255].map(|channel| channel as u8)
    };
    (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| (x, y))).filter(is_wrong).count()
}
