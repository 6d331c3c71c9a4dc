// A kernel that needs no id in z is given none.
// RUN(CHECK): --target gfx1030 --stop-after infer-inputs
// CHECK-NOT: "amdgpu-no-workitem-id-y"
// CHECK: "amdgpu-no-workitem-id-z"
kernel void k(global int *o) {
    *o = get_local_id(1);
}
