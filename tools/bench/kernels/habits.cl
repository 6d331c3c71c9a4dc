// Ways of writing kernels that do not suit lanes along dimension 0, and are common all the same.

// As for a CPU: a few work-items, each with a long stretch of its own.
kernel void stretches(global float *out, global const float *in, int length) {
    int start = get_global_id(0) * length;
    for (int i = start; i < start + length; i++)
        out[i] = 2 * in[i] * in[i] + 1;
}

// The same with vector types, and a work-item for each core or so.
kernel void stretches_of_8(global float8 *out, global const float8 *in, int length) {
    int start = get_group_id(0) * length;
    for (int i = start; i < start + length; i++) {
        float8 x = in[i];
        out[i] = sqrt(x) * mad(x, mad(x, x, 2), 3);
    }
}

// As in a textbook: dimension 0 is the row.
kernel void matmul_by_rows(global float *c, global const float *a, global const float *b, int n) {
    int row = get_global_id(0), col = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

kernel void add_by_rows(global float *c, global const float *a, global const float *b, int n) {
    int at = get_global_id(0) * n + get_global_id(1);
    c[at] = a[at] + b[at];
}

// The sum is kept in global memory.
kernel void sum_in_place(global float *y, global const float *a, global const float *x, int n) {
    int row = get_global_id(0);
    y[row] = 0;
    for (int k = 0; k < n; k++)
        y[row] += a[row * n + k] * x[k];
}

// Dimension 0 is the three channels of a pixel.
kernel void channels(global float *out, global const float *in, constant float *gammas) {
    int channel = get_global_id(0), at = 3 * get_global_id(1) + channel;
    out[at] = native_powr(in[at] + 0.5f, gammas[channel]);
}

// One step of a breadth-first search, in which few work-items have anything to do.
kernel void frontier(global uint *reached, global const uint *levels, global const uint *edges) {
    int node = get_global_id(0);
    if (levels[node] == 3)
        for (int edge = 6 * node; edge < 6 * node + 6; edge++)
            if (levels[edges[edge]] > 3)
                reached[edges[edge]] = 1;
}

kernel void tiles_of_four(global float *out, global const float *in, int n) {
    int x = get_group_id(0) * 4 + get_local_id(0), y = get_group_id(1) * 4 + get_local_id(1);
    float v = in[y * n + x];
    out[y * n + x] = exp(-v) * sin(v);
}
