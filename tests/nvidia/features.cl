// What reaches the NVIDIA code generator only through OpenCL C 3.0's optional features.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

global int launches;
global int *global nowhere = NULL;
constant float table[4] = {1, 2, 3, 4};

float twice(float *anywhere) { return to_local(anywhere) ? *anywhere : 2 * *anywhere; }

kernel void features(global float *out, global atomic_int *count, local float *shared,
                     constant half *scales, read_only image2d_t image, sampler_t sampler) {
    size_t id = get_global_id(0);
    float own = table[id % 4] + sub_group_reduce_add(scales[id]);
    shared[get_local_id(0)] = work_group_scan_inclusive_add(own);
    own += twice(id & 1 ? (float *)shared : &own) + read_imagef(image, sampler, (float2)own).x;
    if (atomic_fetch_add_explicit(count, 1, memory_order_acq_rel, memory_scope_work_group) == 0)
        printf("%d %v2hlf\n", nowhere ? *nowhere : launches++, (float2)own);
    if (own < 0) {
        printf("%s\n", (global char *)out);
        __builtin_trap();
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = own;
    nowhere = (global int *)out;
}
