; Line 0 on a conditional and on an indirect branch, with a real line on each path to the first.
; RUN: llc -O0 -filetype=obj %s -o %t.o
; RUN: %exits 1 blockmark audit %t.o --deny line-zero-branch --rule line-zero-branch | FileCheck %s
; RUN: llc -O0 -filetype=obj -mtriple=aarch64-linux-gnu %s -o %t.arm.o
; RUN: blockmark audit %t.arm.o --rule line-zero-branch | FileCheck %s --check-prefix=ARM
; CHECK:      error[line-zero-branch]: conditional branch is on line 0
; CHECK:      the last real line before it: /nowhere/a.c:3:5
; CHECK-NEXT: the last real line before it: /nowhere/a.c:4:5
; CHECK:      note: in `f`
; CHECK-NEXT: note: `helper` is inlined into `f` at /nowhere/a.c:5:3
; CHECK:      error[line-zero-branch]: indirect branch is on line 0
; ARM: conditional branch is on line 0
; ARM: indirect branch is on line 0

; RUN: sed 's/line: 0,/line: 22,/' %s | llc -O0 -filetype=obj -o %t.twin.o
; RUN: blockmark audit %t.twin.o --deny line-zero-branch

target triple = "x86_64-unknown-linux-gnu"

declare void @left()
declare void @right()

@labels = constant [2 x ptr] [ptr blockaddress(@f, %more), ptr blockaddress(@f, %done)]

define void @f(i32 %a, i32 %b) !dbg !3 {
  %first = icmp eq i32 %a, 0, !dbg !10
  br i1 %first, label %one, label %two, !dbg !10
one:
  call void @left(), !dbg !11
  br label %join, !dbg !11
two:
  call void @right(), !dbg !12
  br label %join, !dbg !12
join:
  %second = icmp eq i32 %b, 0, !dbg !14
  br i1 %second, label %choose, label %done, !dbg !14
choose:
  %slot = getelementptr ptr, ptr @labels, i32 %a, !dbg !15
  %label = load ptr, ptr %slot, !dbg !15
  indirectbr ptr %label, [label %more, label %done], !dbg !15
more:
  call void @left(), !dbg !16
  br label %done, !dbg !16
done:
  ret void, !dbg !17
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug, debugInfoForProfiling: true)
!2 = !DIFile(filename: "a.c", directory: "/nowhere")
!3 = distinct !DISubprogram(name: "f", file: !2, line: 1, scopeLine: 1, type: !5, unit: !1, spFlags: DISPFlagDefinition)
!4 = distinct !DISubprogram(name: "helper", file: !2, line: 20, type: !5, unit: !1, spFlags: DISPFlagDefinition)
!5 = !DISubroutineType(types: !{})
!10 = !DILocation(line: 2, column: 7, scope: !3)
!11 = !DILocation(line: 3, column: 5, scope: !3)
!12 = !DILocation(line: 4, column: 5, scope: !3)
!13 = distinct !DILocation(line: 5, column: 3, scope: !3)
!14 = !DILocation(line: 0, scope: !4, inlinedAt: !13)
!15 = !DILocation(line: 0, scope: !3)
!16 = !DILocation(line: 7, column: 3, scope: !3)
!17 = !DILocation(line: 8, column: 1, scope: !3)
