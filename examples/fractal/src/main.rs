//! Renders a fractal on every OpenCL device, checks it against the host and saves it.
//!
//! Usage: `fractal [PICTURE.png]`

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::process::ExitCode;
use std::ptr;
use std::time::{Duration, Instant};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIZE: usize = 1024;
const SPACING: f32 = 2.8 / SIZE as f32;
const LIMIT: u32 = 200;
const RUNS: usize = 5;

fn main() -> ExitCode {
    let picture = std::env::args().nth(1).unwrap_or("fractal.png".into());
    if picture.starts_with('-') {
        eprintln!("Usage: fractal [PICTURE.png]");
        return ExitCode::from(2);
    }
    match run(&picture) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fractal: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(picture: &str) -> Result<()> {
    let start = Instant::now();
    let expected: Vec<u32> = (0..SIZE * SIZE).map(|i| host_steps(i % SIZE, i / SIZE)).collect();
    let host_time = start.elapsed();
    println!("A {SIZE} x {SIZE} fractal takes one host thread {host_time:.1?}.");

    let mut steps = None;
    for device in get_all_devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(Device::new) {
        let name = device.name()?;
        let (rendered, time) = render(&device)?;
        let wrong = rendered.iter().zip(&expected).filter(|(got, wanted)| got != wanted).count();
        if wrong > 0 {
            return Err(format!("{name} got {wrong} pixels wrong").into());
        }
        println!(
            "{name}: {time:.1?}, {:.0} Mpixel/s, {:.1} times the host thread; every pixel is right.",
            (SIZE * SIZE) as f64 / time.as_secs_f64() / 1e6,
            host_time.div_duration_f64(time),
        );
        steps = Some(rendered);
    }
    save(picture, &steps.ok_or("there is no OpenCL device")?)?;
    println!("The picture is in {picture}.");
    Ok(())
}

/// Returns each pixel's steps, and the time of the quickest run.
fn render(device: &Device) -> Result<(Vec<u32>, Duration)> {
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, include_str!("fractal.cl"), "")?;
    let kernel = Kernel::create(&program, "fractal")?;
    let mut steps = vec![0u32; SIZE * SIZE];
    let mut best = Duration::MAX;
    // SAFETY: the arguments have the kernel's types, the buffer has an element for
    // each work-item, and the read blocks until it is done with `steps`.
    unsafe {
        let buffer = Buffer::create(&context, CL_MEM_WRITE_ONLY, steps.len(), ptr::null_mut())?;
        for _ in 0..RUNS {
            let start = Instant::now();
            ExecuteKernel::new(&kernel)
                .set_arg(&buffer)
                .set_arg(&SPACING)
                .set_arg(&LIMIT)
                .set_global_work_sizes(&[SIZE, SIZE])
                .enqueue_nd_range(&queue)?
                .wait()?;
            best = best.min(start.elapsed());
        }
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut steps, &[])?;
    }
    Ok((steps, best))
}

/// What the kernel computes for one pixel.
fn host_steps(column: usize, row: usize) -> u32 {
    let middle = (SIZE / 2) as f32;
    let c = ((middle - row as f32) * -SPACING, (column as f32 - middle) * -SPACING);
    let square = |(x, y): (f32, f32)| (x * x - y * y, 2.0 * x * y);
    let mut z = c;
    let mut step = 0;
    while step < LIMIT && z.0 * z.0 + z.1 * z.1 <= 4.0 {
        let (x, y) = square(square(z));
        z = (x + c.0, y + c.1);
        step += 1;
    }
    step
}

fn save(path: &str, steps: &[u32]) -> Result<()> {
    let colour = |&step: &u32| {
        let glow = (step as f32 / 32.0).min(1.0);
        let lit = [glow * glow, glow.powf(0.7), 0.1 + glow * glow * 0.6];
        if step == LIMIT { [16, 96, 48] } else { lit.map(|channel| (channel * 255.0) as u8) }
    };
    let pixels: Vec<u8> = steps.iter().flat_map(colour).collect();
    let file = BufWriter::new(File::create(path)?);
    let mut encoder = png::Encoder::new(file, SIZE as u32, SIZE as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}
