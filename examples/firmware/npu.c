#include "npu.h"

#include "board.h"

#define NPU(offset) REGISTER(NPU_BASE + (offset))
#define PMU(offset) NPU((product() == U85 ? 0x1000 : 0) + (offset))

enum { STATUS = 0x04, CMD = 0x08, RESET = 0x0C, QBASE = 0x10, QCONFIG = 0x1C, QSIZE = 0x20, CONFIG = 0x28 };
enum { REGIONCFG = 0x3C, ROUTES = 0x40, AXI_SRAM = 0x50, AXI_EXT = 0x54, BASEP = 0x80 };
enum { PMCR = 0x180, PMCNTENSET = 0x184, PMEVCNTR = 0x300, PMEVTYPER = 0x380 };

enum { RUNNING = 1 << 0, RESETTING = 1 << 3, END_OF_STREAM = 1 << 5, ANY_FAULT = 0x394 }; /* in STATUS */
enum { START = 1 << 0, CLEAR_INTERRUPT = 1 << 1 };                                        /* in CMD */
enum { PRIVILEGED = 1 };                                                                  /* in RESET */
enum { PMU_ON = 1 << 0, CLEAR_COUNTS = 1 << 1 };                                          /* in PMCR */
enum { U55, U65, U85 };
enum { SRAM_ROUTE = 0, EXT_ROUTE = 2, ROUTE_COUNT = 4 };

/* In the order of npu_counts: NPU_ACTIVE, MAC_ACTIVE, and the data beats read through each kind of port. */
static const uint32_t events[] = {35, 48, 130, 386};
enum { EVENT_COUNT = sizeof events / sizeof *events };

static volatile bool has_interrupted;

static uint32_t product(void)
{
    return NPU(CONFIG) >> 28;
}

/* Each port may have as many transfers in flight as Arm's driver allows it. */
static void set_up_ports(void)
{
    for (int route = 0; route < ROUTE_COUNT; route++) {
        if (product() == U85) {
            NPU(ROUTES + 4 * route) = route >= EXT_ROUTE ? 1 << 2 : 0; /* the port that this route takes */
        } else {
            NPU(ROUTES + 4 * route) = product() == U55 ? 31 << 16 | 15 << 24 : 63 << 16 | 31 << 24;
        }
    }
    if (product() == U85) {
        NPU(AXI_SRAM) = 11 | 15 << 8 | 2 << 16; /* reads less one, writes less one, and bursts of 256 bytes */
        NPU(AXI_EXT) = 63 | 31 << 8 | 2 << 16;
    }
}

void npu_init(void)
{
    NPU(RESET) = PRIVILEGED;
    while (NPU(STATUS) & RESETTING) {
    }
    NPU(CMD) = 0; /* keeps the clock and the power on */
    set_up_ports();
    for (int counter = 0; counter < EVENT_COUNT; counter++) {
        PMU(PMEVTYPER + 4 * counter) = events[counter];
    }
    PMU(PMCNTENSET) = (1 << EVENT_COUNT) - 1;
}

/* A stream does not say through which port to reach its regions. Here the DDR is the one external memory. */
static uint32_t route_to(const void *pointer)
{
    return (uint32_t)pointer >= 0x60000000u ? EXT_ROUTE : SRAM_ROUTE;
}

/* The CPU's data cache is off. If it were on, it would have to be cleaned here, and invalidated after the job. */
void npu_start(const npu_job *job)
{
    NPU(QBASE) = (uint32_t)job->commands;
    NPU(QSIZE) = job->command_bytes;
    NPU(QCONFIG) = route_to(job->commands);
    uint32_t routes = 0;
    for (int region = 0; region < REGION_COUNT; region++) {
        NPU(BASEP + 8 * region) = (uint32_t)job->regions[region];
        routes |= route_to(job->regions[region]) << 2 * region;
    }
    NPU(REGIONCFG) = routes;
    PMU(PMCR) = PMU_ON | CLEAR_COUNTS;
    has_interrupted = false;
    __asm volatile("dsb" : : : "memory"); /* the input must be in memory first */
    NPU(CMD) = START;
}

void npu_interrupt_handler(void)
{
    NPU(CMD) = CLEAR_INTERRUPT;
    has_interrupted = true;
}

static bool went_well(void)
{
    __asm volatile("dsb" : : : "memory"); /* nothing may read the output before this */
    return (NPU(STATUS) & (END_OF_STREAM | ANY_FAULT)) == END_OF_STREAM;
}

/* Interrupts are masked round the test, or one could come between it and the sleep. A masked one still wakes the CPU. */
bool npu_sleep_until_done(void)
{
    __asm volatile("cpsid i");
    while (!has_interrupted) {
        __asm volatile("wfi; cpsie i; isb; cpsid i");
    }
    __asm volatile("cpsie i");
    return went_well();
}

bool npu_poll_until_done(void)
{
    while (NPU(STATUS) & RUNNING) {
    }
    NPU(CMD) = CLEAR_INTERRUPT;
    return went_well();
}

npu_counts npu_read_counts(void)
{
    return (npu_counts){PMU(PMEVCNTR), PMU(PMEVCNTR + 4), PMU(PMEVCNTR + 8), PMU(PMEVCNTR + 12)};
}
