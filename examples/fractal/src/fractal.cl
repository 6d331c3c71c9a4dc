// Every operation is rounded by itself, so any device gives the host's result.
#pragma OPENCL FP_CONTRACT OFF

// Counts the steps of z -> z^4 + c until z escapes. The set has three leaves.
kernel void fractal(global uint *steps, float spacing, uint limit)
{
    int column = get_global_id(0), row = get_global_id(1), size = get_global_size(0);
    float2 c = (float2)(size / 2 - row, column - size / 2) * -spacing;
    float2 z = c;
    uint step = 0;
    for (; step < limit && z.x * z.x + z.y * z.y <= 4.0f; step++) {
        z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y);
        z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;
    }
    steps[row * size + column] = step;
}
