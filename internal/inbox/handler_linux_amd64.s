#include "textflag.h"

#define SYS_write 1

DATA ·handler(SB)/8, $onSignal<>(SB)
GLOBL ·handler(SB), NOPTR, $8

DATA one<>(SB)/8, $1
GLOBL one<>(SB), RODATA|NOPTR, $8

// The kernel calls onSignal with the signal in DI and its siginfo in SI, and restores every register afterwards.
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	// si_code is above 0 if the kernel raised the signal.
	CMPL	8(SI), $0
	JLE	mark
	LEAQ	·faultHandlers(SB), AX
	MOVQ	(AX)(DI*8), AX
	TESTQ	AX, AX
	JZ	mark
	JMP	AX

mark:
	// pending[signal] = 1
	LEAQ	·pending(SB), AX
	MOVL	$1, (AX)(DI*4)

	// write(bell, &one, 8)
	MOVQ	·bell(SB), DI
	LEAQ	one<>(SB), SI
	MOVQ	$8, DX
	MOVQ	$SYS_write, AX
	SYSCALL
	RET
