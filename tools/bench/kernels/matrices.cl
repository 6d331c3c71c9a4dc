kernel void matmul(global float *c, global const float *a, global const float *b, int n) {
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

kernel void matmul_tiled(global float *c, global const float *a, global const float *b, int n) {
    local float as[16][16], bs[16][16];
    int lx = get_local_id(0), ly = get_local_id(1);
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int t = 0; t < n; t += 16) {
        as[ly][lx] = a[row * n + t + lx];
        bs[ly][lx] = b[(t + ly) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += as[ly][k] * bs[k][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}

// Each work-item keeps a 4 x 4 block of the result in registers.
kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void matmul_blocked(global float *c, global const float *a, global const float *b, int n) {
    local float as[64][16], bs[16][64];
    int lx = get_local_id(0), ly = get_local_id(1);
    int col = get_group_id(0) * 64 + lx, row = get_group_id(1) * 64 + ly;
    float sum[4][4] = {{0}};
    for (int t = 0; t < n; t += 16) {
        for (int i = 0; i < 4; i++) {
            as[ly + 16 * i][lx] = a[(row + 16 * i) * n + t + lx];
            bs[ly][lx + 16 * i] = b[(t + ly) * n + col + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sum[i][j] += as[ly + 16 * i][k] * bs[k][lx + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(row + 16 * i) * n + col + 16 * j] = sum[i][j];
}

kernel void matvec(global float *y, global const float *a, global const float *x, int n) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * x[k];
    y[row] = sum;
}

kernel void spmv(global float *y, global const float *values, global const uint *columns,
                 global const uint *lengths, global const float *x) {
    int row = get_global_id(0);
    float sum = 0;
    for (uint k = row * 16, end = k + lengths[row]; k < end; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}
