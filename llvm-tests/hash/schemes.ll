; The values of each scheme are frozen.
; RUN: blockmark hash %s --format llvm | FileCheck %s --check-prefix=STABLE --match-full-lines --strict-whitespace
; RUN: blockmark hash %s --format llvm --scheme stable-cumulative | FileCheck %s --check-prefix=CUMULATIVE
; RUN: blockmark hash %s --format llvm --scheme portable | FileCheck %s --check-prefix=PORTABLE
; RUN: blockmark hash %s --format llvm --scheme portable --triple aarch64-linux-gnu | FileCheck %s --check-prefix=ARM
; STABLE:Machine Block Hash Info for function: clamp
; STABLE-NEXT:  BB#0: 0xff531cee18b20002
; STABLE-NEXT:  BB#1: 0xbbd84dff79b80005
; STABLE-NEXT:  BB#2: 0xfc7f1c6b965b0003
; CUMULATIVE:  BB#0: 0xff531cee18b20000
; CUMULATIVE-NEXT:  BB#1: 0xbbd84dff79b80002
; CUMULATIVE-NEXT:  BB#2: 0xfc7f1c6b965b0007
; PORTABLE:  BB#0: 0xa9108724482c0000
; PORTABLE-NEXT:  BB#1: 0xb96cc7ccdb950001
; PORTABLE-NEXT:  BB#2: 0xa1a3bbac22700005
; ARM:  BB#0: 0xfb21b177263c0000
; ARM-NEXT:  BB#1: 0x6b51a472a1710002
; ARM-NEXT:  BB#2: 0x65df54350ef80006

; Portable hashes of IR are those of the object that llc makes from it.
; RUN: llc -O2 -basic-block-address-map -filetype=obj %s -o %t.o
; RUN: blockmark verify %s --against %t.o | FileCheck %s --check-prefix=SAME
; SAME: ok {{.*}} have the same portable hashes (3 blocks in 1 function)

; llc takes the Propeller form.
; RUN: blockmark hash %s --format propeller -o %t.txt
; RUN: FileCheck %s --check-prefix=PROPELLER --match-full-lines < %t.txt
; RUN: llc -O2 -basic-block-sections=%t.txt %s -o /dev/null
; PROPELLER:      v1
; PROPELLER-NEXT: f clamp
; PROPELLER-NEXT: h 0:{{[0-9a-f]+}} {{[12]}}:{{[0-9a-f]+}} {{[12]}}:{{[0-9a-f]+}}

; Every scheme works on every target.
; RUN: for triple in riscv64-linux-gnu i686-linux-gnu thumbv7-linux-gnueabihf powerpc64le-linux-gnu \
; RUN:     s390x-linux-gnu hexagon wasm32 arm64-apple-macosx x86_64-pc-windows-msvc nvptx64 bpf; do \
; RUN:   blockmark verify %s --triple $triple && blockmark hash %s --triple $triple --scheme portable || exit; \
; RUN: done

; Content decides the kind, and line ends do not matter.
; RUN: llvm-as %s -o %t.ll && sed 's/$/\r/' %s > %t.bc
; RUN: blockmark verify %t.ll --against %t.bc

target triple = "x86_64-unknown-linux-gnu"

@limit = dso_local global i32 10

declare dso_local void @report(i32)

define dso_local i32 @clamp(i32 %x) nounwind {
entry:
  %limit = load i32, ptr @limit
  %over = icmp sgt i32 %x, %limit
  br i1 %over, label %complain, label %fine

complain:
  call void @report(i32 %x)
  ret i32 7

fine:
  %sum = add i32 %x, 3
  ret i32 %sum
}
