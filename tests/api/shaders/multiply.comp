#version 450
#define TILE 8
layout(local_size_x = TILE, local_size_y = TILE) in;

layout(set = 0, binding = 0) readonly buffer A { float a[]; };
layout(set = 0, binding = 1) readonly buffer B { float b[]; };
layout(set = 0, binding = 2) writeonly buffer C { float c[]; };
layout(set = 1, binding = 0) uniform Shape { uint m, n, k; } shape;

shared float rows[TILE][TILE];
shared float columns[TILE][TILE];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    float sum = 0;
    for (uint start = 0; start < shape.k; start += TILE) {
        rows[y][x] = row < shape.m && start + x < shape.k ? a[row * shape.k + start + x] : 0.0;
        columns[y][x] = column < shape.n && start + y < shape.k ? b[(start + y) * shape.n + column] : 0.0;
        barrier();
        for (int i = 0; i < TILE; i++)
            sum += rows[y][i] * columns[i][x];
        barrier();
    }
    if (row < shape.m && column < shape.n)
        c[row * shape.n + column] = sum;
}
