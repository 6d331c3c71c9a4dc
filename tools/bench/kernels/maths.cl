kernel void nbody(global float4 *accelerations, global const float4 *bodies, int n) {
    float4 me = bodies[get_global_id(0)];
    float3 sum = 0;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float3 d = other.xyz - me.xyz;
        float inverse = rsqrt(dot(d, d) + 0.01f);
        sum += d * (other.w * inverse * inverse * inverse);
    }
    accelerations[get_global_id(0)] = (float4)(sum / n, 0);
}

float normal_cdf(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabs(d));
    float tail = 0.39894228f * exp(-0.5f * d * d) *
                 k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    return d > 0 ? 1.0f - tail : tail;
}

kernel void black_scholes(global float *call, global const float *prices, global const float *strikes, float rate) {
    int i = get_global_id(0);
    float s = 5 + 25 * prices[i], x = 1 + 99 * strikes[i], t = 0.25f + prices[i], v = 0.3f;
    float d1 = (log(s / x) + (rate + 0.5f * v * v) * t) / (v * sqrt(t));
    call[i] = s * normal_cdf(d1) - x * exp(-rate * t) * normal_cdf(d1 - v * sqrt(t));
}

kernel void waves(global float *out, global const float *in) {
    float x = 20 * in[get_global_id(0)];
    out[get_global_id(0)] = sin(x) * cos(3 * x) + pow(x + 1, 0.7f) + tanh(x - 10) + atan2(x, 2.0f);
}

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void integrate(global float *out, global const float *in) {
    double x = in[get_global_id(0)], sum = 0;
    for (int i = 0; i < 16; i++, x += 0.125)
        sum += exp(-x * x) * log(2 + x);
    out[get_global_id(0)] = sum;
}

kernel void mandelbrot(global uint *out, int n, float step) {
#pragma OPENCL FP_CONTRACT OFF
    int px = get_global_id(0), py = get_global_id(1);
    float cx = px * step - 2.25f, cy = py * step - 1.5f, x = 0, y = 0;
    uint steps = 0;
    while (steps < 256 && x * x + y * y <= 4) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
        steps++;
    }
    out[py * n + px] = steps;
}

kernel void polynomial8(global float8 *out, global const float8 *in) {
    float8 x = in[get_global_id(0)], sum = 1;
    for (int i = 64; i > 0; i--)
        sum = mad(sum, x * 0.5f, (float8)i);
    out[get_global_id(0)] = sum;
}

kernel void kmeans(global float *distances, global const float *points, global const float *centres, int n, int k) {
    int i = get_global_id(0);
    float best = INFINITY;
    for (int c = 0; c < k; c++) {
        float distance = 0;
        for (int d = 0; d < 8; d++) {
            float difference = points[d * n + i] - centres[c * 8 + d];
            distance += difference * difference;
        }
        if (distance < best)
            best = distance;
    }
    distances[i] = best;
}
