/* Runs one compiled model on the NPU, prints what that took, and checks the output. */
#include <stdio.h>
#include <string.h>

#include "board.h"
#include "model.h"
#include "npu.h"

/* For the U65 and the U85, Vela plans an arena in external memory, with a cache for it in the SRAM. */
#if MODEL_FAST_BYTES
static uint8_t arena[MODEL_ARENA_BYTES] IN_DDR;
static uint8_t fast_memory[MODEL_FAST_BYTES] IN_SRAM;
#else
static uint8_t arena[MODEL_ARENA_BYTES] IN_SRAM;
#define fast_memory arena
#endif

static const npu_job job = {
    .commands = model + MODEL_COMMANDS_OFFSET,
    .command_bytes = MODEL_COMMAND_BYTES,
    .regions = {[WEIGHTS] = model + MODEL_WEIGHTS_OFFSET, [ARENA] = arena, [FAST_MEMORY] = fast_memory},
};

static bool infer_and_check(void)
{
    memcpy(arena + MODEL_INPUT_OFFSET, model_input, MODEL_INPUT_BYTES);
    npu_start(&job);
    if (!WAIT_UNTIL_DONE()) {
        puts("The NPU reported a fault.");
        return false;
    }

    npu_counts counts = npu_read_counts();
    printf("NPU cycles: %lu, of which the MAC array worked in %lu\n", counts.cycles, counts.mac_cycles);
    printf("Beats read: %lu from SRAM, %lu from external memory\n", counts.sram_beats_read, counts.ext_beats_read);
    bool is_right = memcmp(arena + MODEL_OUTPUT_OFFSET, model_expected, MODEL_OUTPUT_BYTES) == 0;
    puts(is_right ? "The output is right." : "The output is wrong.");
    return is_right;
}

int main(void)
{
    /* Without these, both ports would answer at once. They stand for on-chip SRAM, and for flash. */
    board_set_adapter(SRAM_ADAPTER, (adapter_settings){8, 8, 32, 32, 3999, 1, 4000});
    board_set_adapter(EXT_ADAPTER, (adapter_settings){2, 0, 64, 0, 320, 80, 50});
    npu_init();
    board_enable_interrupt(NPU_INTERRUPT);

    for (int inference = 0; inference < INFERENCES; inference++) {
        if (!infer_and_check()) {
            return 1;
        }
    }
    return 0;
}
