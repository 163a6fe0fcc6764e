#include "textflag.h"

#define SYS_write 64

DATA ·handler(SB)/8, $onSignal<>(SB)
GLOBL ·handler(SB), NOPTR, $8

DATA one<>(SB)/8, $1
GLOBL one<>(SB), RODATA|NOPTR, $8

// The kernel calls onSignal with the signal in R0 and its siginfo in R1, and restores every register afterwards.
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	// si_code is above 0 if the kernel raised the signal.
	MOVW	8(R1), R3
	CMP	$0, R3
	BLE	mark
	MOVD	$·faultHandlers(SB), R3
	MOVD	(R3)(R0<<3), R3
	CBZ	R3, mark
	JMP	(R3)

mark:
	// pending[signal] = 1
	MOVD	$·pending(SB), R3
	ADD	R0<<2, R3
	MOVD	$1, R4
	STLRW	R4, (R3)

	// write(bell, &one, 8)
	MOVD	·bell(SB), R0
	MOVD	$one<>(SB), R1
	MOVD	$8, R2
	MOVD	$SYS_write, R8
	SVC
	RET
