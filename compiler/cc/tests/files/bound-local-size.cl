// RUN(FIRES): --target sm_90 --stop-after simplify -cl-uniform-work-group-size
// RUN(NEVER): --target sm_90 --stop-after simplify -cl-uniform-work-group-size

#ifdef FIRES
// FIRES: store i32 48,
__attribute__((reqd_work_group_size(48, 1, 1)))
#else
// A hint binds no launch.
// NEVER-NOT: store i32 48,
__attribute__((work_group_size_hint(48, 1, 1)))
#endif
kernel void k(global int *o) {
    *o = get_local_size(0);
}
