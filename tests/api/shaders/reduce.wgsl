// Out of order, since the numbers decide which argument each is.
@group(1) @binding(0) var<uniform> count: u32;
@group(0) @binding(7) var<storage, read_write> sums: array<f32>;
@group(0) @binding(2) var<storage, read> values: array<f32>;

var<workgroup> sum: array<f32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) item: vec3u, @builtin(local_invocation_index) id: u32,
        @builtin(workgroup_id) group: vec3u) {
    if item.x < count {
        sum[id] = values[item.x];
    }
    for (var step = 32u; step > 0; step /= 2) {
        workgroupBarrier();
        if id < step {
            sum[id] += sum[id + step];
        }
    }
    if id == 0 {
        sums[group.x] = sum[0];
    }
}
