// What the shaders beside this file compute.

kernel void reduce(global const float *values, global float *sums, constant uint *count) {
    local float partial[64];
    uint id = get_local_id(0);
    partial[id] = get_global_id(0) < *count ? values[get_global_id(0)] : 0;
    for (uint step = 32; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step)
            partial[id] += partial[id + step];
    }
    if (id == 0)
        sums[get_group_id(0)] = partial[0];
}

kernel void multiply(global const float *a, global const float *b, global float *c,
                     constant uint4 *shape) {
    local float rows[8][8], columns[8][8];
    uint m = shape->x, n = shape->y, k = shape->z;
    uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (uint start = 0; start < k; start += 8) {
        rows[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        columns[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < 8; i++)
            sum += rows[y][i] * columns[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n)
        c[row * n + column] = sum;
}

kernel void histogram(global const uint *values, global uint *bins, uint count) {
    local uint own[64];
    own[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        atomic_inc(&own[values[i] % 64]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[get_local_id(0)], own[get_local_id(0)]);
}
