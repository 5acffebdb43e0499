/* The memory of Arm's MPS2 board. The first word is the stack pointer, and the handlers follow. */
ENTRY(reset)
stack_top = 0x20040000;
SECTIONS {
    .text 0 : { LONG(stack_top) KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .data 0x20000000 : { *(.data*) }
    .bss : { *(.bss*) *(COMMON) }
}
