; The two blocks of the loop can each be entered first. They get one header.
; RUN(CHECK): --target sm_90 --passes fix-irreducible
; The code generator may not copy it, as that would undo the repair.
; CHECK: irr.guard:
; CHECK: call void asm sideeffect "", ""() #[[PIN:[0-9]+]]
; CHECK-NEXT: br i1
; CHECK: attributes #[[PIN]] = { convergent
define void @f(i1 %first, i1 %again) {
  br i1 %first, label %one, label %other
one:
  br label %other
other:
  br i1 %again, label %one, label %end
end:
  ret void
}
