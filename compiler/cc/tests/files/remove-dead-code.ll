; RUN(CHECK): --target avx2 --passes remove-dead-code
; CHECK-NOT: mul
; CHECK: ret i32 %x
define i32 @f(i32 %x) {
  %unused = mul i32 %x, %x
  ret i32 %x
}
