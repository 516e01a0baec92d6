/* The files that prepare.py makes, as arrays. A symbol with a type and a size lets npusim name it. */
.macro array name, file
    .global \name
    .type \name, %object
    .balign 16
\name:
    .incbin "\file"
    .size \name, . - \name
.endm

.section .model, "a"
array model, model_vela.tflite
array model_input, input.bin
array model_expected, expected.bin
