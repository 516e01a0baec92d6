/* A minimal driver for the Ethos-U55, U65 and U85. The manual's page on registers describes each that it uses. */
#ifndef NPU_H
#define NPU_H

#include <stdbool.h>
#include <stdint.h>

enum { WEIGHTS, ARENA, FAST_MEMORY, REGION_COUNT };

typedef struct {
    const void *commands;
    uint32_t command_bytes;
    const void *regions[REGION_COUNT];
} npu_job;

/* What the NPU's performance monitor counted during the last job. */
typedef struct {
    uint32_t cycles, mac_cycles;
    uint32_t sram_beats_read, ext_beats_read;
} npu_counts;

/* Resets the NPU, which is also the only way to clear a fault. */
void npu_init(void);
void npu_start(const npu_job *job);
/* Each waits for the job's end, and returns whether it went well. The first needs the NPU's interrupt to be enabled. */
bool npu_sleep_until_done(void);
bool npu_poll_until_done(void);
npu_counts npu_read_counts(void);
void npu_interrupt_handler(void);

#endif
