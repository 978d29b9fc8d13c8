# It is never run. The comments give offsets from main, and the numbers of main's blocks.
	.text
	.globl main
	.type main, @function
	.p2align 6
main:
	push %rbx		# 00  block 0
	mov $3, %ebx
1:	call leaf		# 06  block 1
	test %eax, %eax		# 0b
	je 2f			# 0d
	call *%rax		# 0f  block 2
2:	dec %ebx		# 11  block 3
	jne 1b			# 13
	pop %rbx		# 15  block 4
	ret			# 16
	.size main, . - main

	.irp name, leaf, other, cold
	.type \name, @function
	.p2align 4
\name:
	xor %eax, %eax		# 20, 30, 40
	ret			# 22, 32, 42
	.size \name, . - \name
	.endr

	.section .rodata
	.fill 5000, 1, 1
	.section .note.GNU-stack, "", @progbits
