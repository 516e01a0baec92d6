/* The vector table, and what must happen before main. */
#include <stdlib.h>
#include <string.h>

#include "board.h"
#include "npu.h"

/* The linker script sets these. */
extern char data_start[], data_end[], data_image[], bss_start[], bss_end[], stack_top[], stack_limit[];

int main(void);

void reset_handler(void)
{
    __asm volatile("msr msplim, %0" : : "r"(stack_limit)); /* an overflow of the stack is then a fault */
    memcpy(data_start, data_image, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    board_init();
    exit(main());
}

/* It uses no stack, since that may be what is broken. npusim says which fault it was. */
__attribute__((weak)) void fault_handler(void)
{
    for (;;) {
    }
}

enum { FIRST_INTERRUPT = 16 };

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    [0] = stack_top,
    [1] = reset_handler,
    [2 ... FIRST_INTERRUPT + NPU_INTERRUPT - 1] = fault_handler,
    [FIRST_INTERRUPT + NPU_INTERRUPT] = npu_interrupt_handler,
};
