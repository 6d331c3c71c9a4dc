#version 430
// Adds up the values of each group.
layout(local_size_x = 64) in;

layout(std430, binding = 0) readonly buffer Values { float values[]; };
layout(std430, binding = 1) buffer Sums { float sums[]; };
layout(std140, binding = 2) uniform Shape { uint count; };

shared float sum[gl_WorkGroupSize.x];

void main() {
    uint id = gl_LocalInvocationID.x, item = gl_GlobalInvocationID.x;
    sum[id] = item < count ? values[item] : 0.0;
    for (uint step = gl_WorkGroupSize.x / 2; step > 0; step >>= 1) {
        memoryBarrierShared();
        barrier();
        if (id < step)
            sum[id] += sum[id + step];
    }
    if (id == 0)
        sums[gl_WorkGroupID.x] = sum[0];
}
