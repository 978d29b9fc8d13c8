# RUN: llvm-mc -triple x86_64-linux-gnu -filetype=obj %s -o %t.o
# RUN: blockmark hash %t.o 2> %t.err | FileCheck %s
# RUN: FileCheck %s --check-prefix=WARN < %t.err

# CHECK:      first (.text, alias second, recovered)
# CHECK-NEXT: id
# CHECK-NEXT: 0 0x0  8 {{.*}} 4,1{{$}}
# CHECK-NEXT: 1 0x8  4 {{.*}} 3,2{{$}}
# A call that does not return has no successor, nor has a tail call.
# CHECK-NEXT: 2 0xc  5 {{.*}} -{{$}}
# CHECK-NEXT: 3 0x11 5 {{.*}} -{{$}}
# The cold part belongs to its function.
# CHECK-NEXT: 4 0x0  7 {{.*}} 1{{$}}
# CHECK-NOT:  first.cold
	.globl first, second
	.type first, @function
	.type second, @function
	.set second, first
first:
	testl %edi, %edi
	js first.cold
.Lback:
	testl %esi, %esi
	jne .Lleave
	call abort
.Lleave:
	jmp elsewhere
	.size first, . - first

# WARN: warning: {{.*}}.o: function modern cannot be decoded at modern+0x1 ({{.*}}APX); it is left out
	.type modern, @function
modern:
	nop
	movq %r16, %r17
	ret
	.size modern, . - modern

	.section .text.unlikely, "ax"
	.type first.cold, @function
first.cold:
	negl %edi
	jmp .Lback
	.size first.cold, . - first.cold
