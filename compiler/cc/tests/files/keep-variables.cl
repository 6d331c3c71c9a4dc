// RUN(CHECK): --target avx2 -g -cl-opt-disable --stop-after optimize

// CHECK: #dbg_declare(ptr [[TWICE:%[0-9]+]]
// CHECK: store volatile i32 {{.*}}, ptr [[TWICE]]
kernel void k(void) {
    int twice = 2 * get_global_id(0);
}
