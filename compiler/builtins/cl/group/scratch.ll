; The local memory of work_group.cl. OpenCL C can define such a variable only in a kernel.

target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown"

@work_group.scratch = internal addrspace(3) global [32 x i64] undef, align 8
@work_group.rows = internal addrspace(3) global [65 x i64] undef, align 64

define spir_func ptr addrspace(3) @__work_group_scratch() {
  ret ptr addrspace(3) @work_group.scratch
}

define spir_func ptr addrspace(3) @__work_group_rows() {
  ret ptr addrspace(3) @work_group.rows
}
