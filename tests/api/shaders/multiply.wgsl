struct Shape { m: u32, n: u32, k: u32 }

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@group(0) @binding(3) var<uniform> shape: Shape;

const TILE = 8u;
var<workgroup> rows: array<array<f32, TILE>, TILE>;
var<workgroup> columns: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) item: vec3u, @builtin(local_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < shape.k; start += TILE) {
        rows[id.y][id.x] = select(0.0, a[item.y * shape.k + start + id.x], start + id.x < shape.k);
        columns[id.y][id.x] = b[(start + id.y) * shape.n + item.x];
        workgroupBarrier();
        for (var i = 0u; i < TILE; i++) {
            sum += rows[id.y][i] * columns[i][id.x];
        }
        workgroupBarrier();
    }
    if all(item.xy < vec2(shape.n, shape.m)) {
        c[item.y * shape.n + item.x] = sum;
    }
}
