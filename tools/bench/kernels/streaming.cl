kernel void saxpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n)
        y[i] = a * x[i] + y[i];
}

kernel void triad4(global float4 *a, global const float4 *b, global const float4 *c, float s) {
    size_t i = get_global_id(0);
    a[i] = b[i] + s * c[i];
}

kernel void grid_stride(global float *out, global const float *in, uint n) {
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        out[i] = sqrt(in[i]) + 1.0f;
}

kernel void grayscale(global uchar *gray, global const uchar4 *pixels) {
    int i = get_global_id(0);
    uchar4 p = pixels[i];
    gray[i] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
}

typedef struct {
    float x, y, z, mass;
    float vx, vy, vz, age;
} particle;

kernel void particles(global particle *all, float dt) {
    int i = get_global_id(0);
    particle p = all[i];
    p.vy -= 9.81f * dt;
    p.x += p.vx * dt;
    p.y += p.vy * dt;
    p.z += p.vz * dt;
    if (p.y < 0.25f)
        p.vy = -0.5f * p.vy;
    p.age += dt;
    all[i] = p;
}

kernel void transpose(global float *out, global const float *in, int n) {
    local float tile[16][17];
    int lx = get_local_id(0), ly = get_local_id(1);
    tile[ly][lx] = in[get_global_id(1) * n + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    int x = get_group_id(1) * 16 + lx, y = get_group_id(0) * 16 + ly;
    out[y * n + x] = tile[lx][ly];
}
