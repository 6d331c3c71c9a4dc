kernel void jacobi(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        out[y * n + x] = 0.25f * (in[y * n + x - 1] + in[y * n + x + 1] + in[(y - 1) * n + x] + in[(y + 1) * n + x]);
}

kernel void convolve(global float *out, global const float *in, constant float *weights, int n, int radius) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            int sx = clamp(x + dx, 0, n - 1), sy = clamp(y + dy, 0, n - 1);
            sum += in[sy * n + sx] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
        }
    out[y * n + x] = sum;
}

kernel void heat3d(global float *out, global const float *in, uint n) {
    uint i = get_global_id(0);
    uint x = i % n, y = i / n % n, z = i / (n * n);
    uint left = x == 0 ? n - 1 : x - 1, right = (x + 1) % n;
#define AT(x, y, z) in[((z) * n + (y)) * n + (x)]
    float around = AT(left, y, z) + AT(right, y, z) + AT(x, (y + n - 1) % n, z) + AT(x, (y + 1) % n, z) +
                   AT(x, y, (z + n - 1) % n) + AT(x, y, (z + 1) % n);
    out[i] = 0.4f * in[i] + 0.1f * around;
}

kernel void median(global uchar *out, global const uchar *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    uchar window[9];
    for (int k = 0; k < 9; k++)
        window[k] = in[clamp(y + k / 3 - 1, 0, n - 1) * n + clamp(x + k % 3 - 1, 0, n - 1)];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++)
            if (window[j] < window[i]) {
                uchar t = window[i];
                window[i] = window[j];
                window[j] = t;
            }
    out[y * n + x] = window[4];
}

kernel void bilinear(global float4 *out, read_only image2d_t image, int n) {
    const sampler_t sampler = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int x = get_global_id(0), y = get_global_id(1);
    // Turned and magnified, with weights that a GPU's 8-bit filter holds exactly.
    float2 at = (float2)(0.75f * x + 0.25f * y, 0.75f * y - 0.25f * x + n / 4) / n;
    out[y * n + x] = read_imagef(image, sampler, at);
}
