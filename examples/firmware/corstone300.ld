/* The NPU cannot reach the two TCMs, so all that it uses lies in the SRAM or the DDR. */
MEMORY
{
    ITCM (rx) : ORIGIN = 0x10000000, LENGTH = 512K
    DTCM (rw) : ORIGIN = 0x30000000, LENGTH = 512K
    SRAM (rw) : ORIGIN = 0x31000000, LENGTH = 2M
    DDR  (rw) : ORIGIN = 0x70000000, LENGTH = 256M
}

ENTRY(reset_handler)

SECTIONS
{
    .text :
    {
        KEEP(*(.vectors))
        *(.text* .rodata*)
    } > ITCM

    .ARM.exidx : { *(.ARM.exidx*) } > ITCM

    .data : ALIGN(4)
    {
        data_start = .;
        *(.data*)
        data_end = .;
    } > DTCM AT > ITCM
    data_image = LOADADDR(.data);

    .bss (NOLOAD) :
    {
        bss_start = .;
        *(.bss* COMMON)
        bss_end = .;
    } > DTCM

    /* The heap starts here and the stack comes down to meet it. */
    end = ALIGN(8);
    stack_top = ORIGIN(DTCM) + LENGTH(DTCM);
    stack_limit = stack_top - 64K;

    .sram (NOLOAD) : { *(.sram) } > SRAM
    .model : { *(.model) } > DDR
    .ddr (NOLOAD) : { *(.ddr) } > DDR
}
