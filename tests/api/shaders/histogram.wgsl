@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 64>;

var<workgroup> own: array<atomic<u32>, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) item: vec3u, @builtin(local_invocation_index) id: u32,
        @builtin(num_workgroups) groups: vec3u) {
    for (var i = item.x; i < arrayLength(&values); i += groups.x * 64) {
        atomicAdd(&own[values[i] % 64], 1u);
    }
    workgroupBarrier();
    atomicAdd(&bins[id], atomicLoad(&own[id]));
}
