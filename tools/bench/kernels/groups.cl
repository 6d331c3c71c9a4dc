kernel void reduce(global float *sums, global const float *in) {
    local float part[256];
    uint me = get_local_id(0);
    part[me] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = get_local_size(0) / 2; step > 0; step >>= 1) {
        if (me < step)
            part[me] += part[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        sums[get_group_id(0)] = part[0];
}

kernel void scan(global uint *out, global const uint *in) {
    local uint sums[256];
    int me = get_local_id(0);
    sums[me] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = 1; distance < get_local_size(0); distance *= 2) {
        uint before = me >= distance ? sums[me - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sums[me];
}

kernel void bitonic(global uint *out, global const uint *in) {
    local uint keys[256];
    uint me = get_local_id(0);
    keys[me] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint size = 2; size <= get_local_size(0); size <<= 1)
        for (uint distance = size >> 1; distance > 0; distance >>= 1) {
            uint other = me ^ distance;
            if (other > me) {
                uint a = keys[me], b = keys[other];
                if ((a > b) == ((me & size) == 0)) {
                    keys[me] = b;
                    keys[other] = a;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    out[get_global_id(0)] = keys[me];
}

kernel void histogram(global uint *bins, global const uint *in) {
    local uint counts[256];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 16; i++)
        atomic_inc(&counts[in[i * get_global_size(0) + get_global_id(0)] & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[get_local_id(0)], counts[get_local_id(0)]);
}

kernel void count_matches(global uint *count, global const uint *in) {
    if (in[get_global_id(0)] % 3 == 0)
        atomic_inc(count);
}

kernel void gather(global float *out, global const uint *indices, global const float *table) {
    int i = get_global_id(0);
    out[i] = table[indices[i]];
}

kernel void binary_search(global uint *out, global const uint *keys, global const uint *sorted, uint n) {
    uint key = keys[get_global_id(0)], low = 0, high = n;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    out[get_global_id(0)] = low;
}
