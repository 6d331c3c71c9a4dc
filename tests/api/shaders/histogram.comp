#version 450
layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) coherent buffer Bins { uint bins[64]; };

shared uint own[64];

void main() {
    uint id = gl_LocalInvocationIndex;
    own[id] = 0;
    barrier();
    for (uint i = gl_GlobalInvocationID.x; i < values.length(); i += gl_NumWorkGroups.x * 64)
        atomicAdd(own[values[i] % 64], 1);
    barrier();
    atomicAdd(bins[id], own[id]);
}
