// Variables, and the constants that they point to, leave the code. Other constants stay.
// RUN(CHECK): --target avx2 --stop-after lower-variables
// CHECK-NOT: @program.{{count|moves|pointer}}
// CHECK: @program.stays =
// CHECK-NOT: @program.{{count|moves|pointer}}
// CHECK: call {{.*}} @__trefoil_kernarg()
constant int stays[2] = {1, 2}, moves[2] = {3, 4};
global int count;
constant int *global pointer = moves;
kernel void k(global int *o) {
    *o = stays[count++] + *pointer;
}
