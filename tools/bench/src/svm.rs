//! Compares a kernel that streams through coarse-grained SVM with the same on buffers.

use trefoil_tests::*;

use crate::cases::{Argument, Case, Words};
use crate::overhead::median;
use crate::runner::{Result, Runner};

const SIZES_IN_MIB: [usize; 3] = [1, 32, 512];
const ROUNDS: usize = 101;

const SOURCE: &str = "kernel void add(global uint *to, global const uint *from) {
    to[get_global_id(0)] += from[get_global_id(0)];
}";

pub fn compare(runner: &Runner) -> Result<()> {
    let (context, queue) = (runner.queue.context()?, runner.queue.get());
    println!("Two arrays of {:>12}{:>12}", "buffers", "SVM");
    for mebibytes in SIZES_IN_MIB {
        let (size, words) = (mebibytes << 20, mebibytes << 18);
        let case = Case {
            source: SOURCE,
            kernel: "add",
            global: vec![words],
            local: Vec::new(),
            arguments: vec![Argument::Buffer(Words::Zeros, words); 2],
            gives_floats: false,
        };
        let program = runner.build(SOURCE)?;
        let [on_buffers, on_svm] =
            [runner.prepare(&case, &program)?, runner.prepare(&case, &program)?];
        let pointers = [0, 1].map(|_| call!(clSVMAlloc(context, 0, size, 0)));
        for (index, pointer) in (0..).zip(pointers) {
            let filled = enqueue!(clEnqueueSVMMemFill(queue, pointer, input(&[0u32]), 4, size));
            filled.map_err(|code| format!("filling SVM gave the error {code}"))?;
            ok!(clSetKernelArgSVMPointer(on_svm.kernel.get(), index, pointer));
        }
        // The tuner takes its time, and both share what it finds.
        let warm_up = std::time::Instant::now();
        while warm_up.elapsed().as_secs() < 1 {
            on_buffers.launch().and(on_svm.launch())?;
        }
        let buffers = median(ROUNDS, || on_buffers.launch())?;
        let svm = median(ROUNDS, || on_svm.launch())?;
        let ratio = buffers.div_duration_f64(svm);
        println!("{mebibytes:>9} MiB {buffers:>12.1?}{svm:>12.1?}{ratio:>8.2}");
        pointers.into_iter().for_each(|pointer| call!(clSVMFree(context, pointer)));
    }
    Ok(())
}
