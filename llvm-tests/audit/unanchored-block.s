# A diamond whose arms are both on line 0. With a line for one arm, the other's count follows.
# RUN: llvm-mc -triple=x86_64 -filetype=obj --defsym ANCHOR=0 %s -o %t.o
# RUN: %exits 1 blockmark audit %t.o --deny unanchored-block | FileCheck %s
# CHECK: unanchored-block 2
# CHECK: error[unanchored-block]: block is wholly on line 0, and its count cannot be recovered
# CHECK: a.c:2:3
# RUN: llvm-mc -triple=x86_64 -filetype=obj --defsym ANCHOR=1 %s -o %t.twin.o
# RUN: blockmark audit %t.twin.o --deny unanchored-block

	.file	1 "a.c"
	.type	f,@function
f:
	.loc	1 2 3 discriminator 2
	testl	%edi, %edi
	je	1f
	.loc	1 0 0
	.if ANCHOR
	.loc	1 3 5
	.endif
	movl	$1, %eax
	jmp	2f
1:	.loc	1 0 0
	movl	$2, %eax
2:	.loc	1 6 1
	ret
	.size	f, .-f

# A unit with a line table and nothing else.
	.section .debug_abbrev
	.byte	1, 0x11, 0, 0x10, 0x17, 0, 0, 0
	.section .debug_info
	.long	12
	.short	4
	.long	0
	.byte	8, 1
	.long	0
