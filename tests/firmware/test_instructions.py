"""Each load and store that npusim carries out on a register does what QEMU's own CPU does to memory."""

import pytest

pytestmark = pytest.mark.slow

# r0 points into eight words, r1 to r3 are data, and r4 is 1.
LOADS_AND_STORES = """
    ldr r1, [r0] | ldr r1, [r0, #8] | ldr.w r1, [r0, #-8] | ldr r1, [r0, #8]! | ldr r1, [r0], #8 | ldr r1, [r0], #-8
    ldr r1, [r0, #-8]! | ldr r0, [r0] | ldr r1, [r0, r4, lsl #3] | ldrb r1, [r0, r4] | ldrb r1, [r0, #3]
    ldrsb r1, [r0, #3] | ldrh r1, [r0, #2] | ldrsh r1, [r0, #2] | ldrsh r1, [r0], #2 | ldrt r1, [r0] | lda r1, [r0]
    ldrd r1, r2, [r0] | ldrd r2, r1, [r0, #-8]! | ldrd r1, r2, [r0], #-8 | ldrd r0, r1, [r0]
    ldm r0!, {r1, r2, r3} | ldm r0, {r0, r2} | ldm r0, {r1, r3} | ldmdb r0!, {r1, r2} | ldmdb r0, {r2, r3}
    str r1, [r0] | str r1, [r0, #-4] | str r1, [r0, #4]! | str r1, [r0], #4 | str r2, [r0, r4, lsl #2] | stl r1, [r0]
    strd r1, r3, [r0] | strd r1, r2, [r0, #-8]! | strd r1, r2, [r0], #8
    stm r0!, {r1, r2} | stm r0, {r1, r3} | stmdb r0!, {r1, r2, r3}
    mov ip, r0; ldr lr, [ip, #4]!; subs r1, ip, r0; mov r2, lr
    cmp r4, #1; ite eq; ldreq r1, [r0]; movne r2, #7 | cmp r4, #1; ite ne; ldrne r1, [r0]; streq r2, [r0]
    cmp r4, #1; itete eq; streq r1, [r0]; movne r1, #0; ldreq r2, [r0, #4]; movne r3, #0; adds r3, #1
    cmp r4, #1; itt eq; addeq r1, #1; ldreq r2, [r0]; movs r3, #5
"""
# The words are to fit the U65's base pointers, which keep all of a low word and one byte of a high one.
BOTH_WAYS = r"""
#define TRY(name, code)                                                                                   \
    APART static void name(volatile uint32_t *words)                                                      \
    {                                                                                                     \
        uint32_t after[4];                                                                                \
        for (int i = 0; i < 8; i++) words[i] = i % 2 ? 0x90 + i : 0x81A2C3E4 + i;                         \
        __asm volatile("add r0, %1, #16; movs r1, #11; movs r2, #22; movs r3, #33; movs r4, #1;" code ";" \
                       "stm %0, {r0-r3}"                                                                  \
                       : : "r"(after), "r"(words) : "r0", "r1", "r2", "r3", "r4", "ip", "lr", "cc", "memory"); \
        uint32_t moved = after[0] - (uint32_t)words;                                                      \
        printf("%s: %lx %lx %lx %lx", code, moved <= 64 ? moved : after[0], after[1], after[2], after[3]); \
        for (int i = 0; i < 8; i++) printf(" %lx", words[i]);                                             \
        puts("");                                                                                         \
    }
static volatile uint32_t memory[8];
"""


def test_each_form_acts_on_registers_as_on_memory(firmware, boot):
    forms = [form.strip() for line in LOADS_AND_STORES.strip().splitlines() for form in line.split("|")]
    functions = "".join(f'TRY(try{number}, "{form}")\n' for number, form in enumerate(forms))
    calls = "".join(f"try{n}(memory); try{n}((uint32_t *)(NPU_BASE + 0x80));\n" for n in range(len(forms)))
    finished = boot(firmware(calls, BOTH_WAYS + functions, npu="u65-256"), "--npu", "u65-256")
    lines = finished.out.splitlines()[: 2 * len(forms)]
    assert finished.status == 0, finished.err
    assert [line.partition(":")[0] for line in lines[::2]] == forms
    assert lines[1::2] == lines[::2]


def test_a_floating_point_load_is_named(firmware, boot):
    code = 'REGISTER(0xE000ED88) = 0xF << 20; __asm(".fpu fpv5-d16; vldr s0, [%0]" : : "r"(NPU_BASE));'
    finished = boot(firmware(code))
    assert finished.status == 2
    assert "the NPU's registers are used by 'vldr s0, [r" in finished.err
