// Kernels that give most passes something to do. They are also run through the passes one by one.
// RUN(CHECK): --target avx2
// RUN(CHECK): --target gfx1030
// RUN(CHECK): --target sm_90
// CHECK-COUNT-4: remark: kernel
global uint calls;

kernel void sums(global float *o, global float *a, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    for (int j = 0; j < n; j++) o[x * n + y] += exp(a[j * n + y]);
}

kernel void count(global uint *bins, global uchar *a) { atomic_inc(bins + a[get_global_id(0)]); }

kernel void scan(global int *o, local int *tile) {
    int own[32], i = get_local_id(0);
    for (int j = 0; j < o[0]; j++) own[j] = tile[i] = o[i + j];
    barrier(CLK_LOCAL_MEM_FENCE);
    o[i] = work_group_scan_inclusive_add(own[tile[0]]);
}

kernel void complain(read_only image2d_t image, sampler_t sampler) {
    printf("%u: %f\n", calls++, read_imagef(image, sampler, (int2)0).x);
    if (calls > 9) __builtin_trap();
}
