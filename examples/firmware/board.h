/* What the Corstone-300 has around the NPU. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define NPU_BASE 0x58102000u
#define NPU_INTERRUPT 56

/* Where to put what the NPU must reach. It needs each to start at a multiple of 16. */
#define IN_SRAM __attribute__((section(".sram"), aligned(16)))
#define IN_DDR __attribute__((section(".ddr"), aligned(16)))

/* A timing adapter makes one of the NPU's ports as slow as some real memory. Times are in the NPU's cycles. */
typedef struct {
    uint32_t max_reads, max_writes; /* in flight; 0 is no limit */
    uint32_t read_latency, write_latency;
    uint32_t pulse_on, pulse_off; /* the port is open for the first time, and then shut for the second */
    uint32_t bandwidth_cap;       /* beats in one such period */
} adapter_settings;

enum { SRAM_ADAPTER = 0x58103000u, EXT_ADAPTER = 0x58103200u };

/* After this, stdio uses the UART, and exit ends the simulation. */
void board_init(void);
void board_enable_interrupt(int number);
void board_set_adapter(uint32_t adapter, adapter_settings settings);

#endif
