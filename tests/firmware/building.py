"""Builds firmware for tests from the example's driver, start-up code and model, with a main of the test's own."""

import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from tests.missing import give_up

EXAMPLE = Path(__file__).parents[2] / "examples" / "firmware"
COMPILER = "arm-none-eabi-gcc"
FLAGS = ["-mcpu=cortex-m55", "-mfloat-abi=soft", "-O2", "-Werror=implicit-function-declaration", f"-I{EXAMPLE}"]
LINKING = ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections"]
# What each test's code may use. A job lies where the example puts it, until the test moves it.
PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "board.h"
#include "model.h"
#include "npu.h"

#define NPU(offset) REGISTER(NPU_BASE + (offset))
#define APART __attribute__((noipa))
#if MODEL_FAST_BYTES
static uint8_t arena[MODEL_ARENA_BYTES] IN_DDR;
static uint8_t fast[MODEL_FAST_BYTES] IN_SRAM;
#else
static uint8_t arena[MODEL_ARENA_BYTES] IN_SRAM;
#define fast arena
#endif
static npu_job job = {model + MODEL_COMMANDS_OFFSET, MODEL_COMMAND_BYTES, {model + MODEL_WEIGHTS_OFFSET, arena, fast}};

static void start(void)
{
    memcpy((uint8_t *)job.regions[ARENA] + MODEL_INPUT_OFFSET, model_input, MODEL_INPUT_BYTES);
    npu_start(&job);
}

static bool is_right(void)
{
    return !memcmp((uint8_t *)job.regions[ARENA] + MODEL_OUTPUT_OFFSET, model_expected, MODEL_OUTPUT_BYTES);
}

static bool infer(void)
{
    npu_init();
    board_enable_interrupt(NPU_INTERRUPT);
    start();
    return npu_sleep_until_done();
}

static void print_counts(void)
{
    npu_counts counts = npu_read_counts();
    printf("counts %lu %lu %lu %lu\n", counts.cycles, counts.mac_cycles, counts.sram_beats_read, counts.ext_beats_read);
}
"""
# Runs the example's model from 0x90000000. The image then holds no model of its own.
RUN_LOADED = """
    npu_init();
    npu_start(&(npu_job){
        (uint8_t *)0x90000000 + MODEL_COMMANDS_OFFSET,
        MODEL_COMMAND_BYTES,
        {(uint8_t *)0x90000000 + MODEL_WEIGHTS_OFFSET, arena, fast},
    });
    if (!npu_poll_until_done()) return 1;
"""
SEMIHOSTING_CALL = """
APART static int call(int number, const void *argument)
{
    register int r0 __asm("r0") = number;
    register const void *r1 __asm("r1") = argument;
    __asm volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}
"""


def require_tools():
    for tool in (COMPILER, "qemu-system-arm"):
        if not shutil.which(tool):
            give_up(f"{tool} is not installed")


def make_example(model, npu, folder):
    """As a user would. Returns the image."""
    require_tools()
    settings = [f"MODEL={model}", f"NPU=ethos-{npu}", f"OUT={folder}", f"PYTHON={sys.executable}"]
    subprocess.run(["make", "--silent", *settings], cwd=EXAMPLE, check=True)
    return folder / "firmware.elf"


class Kit:
    """The example for one NPU, and its parts."""

    def __init__(self, source, npu, folder):
        self.folder = folder
        self.example = make_example(source, npu, folder)
        self.model = folder / "model_vela.tflite"

    @cached_property
    def objects(self):
        sources = [EXAMPLE / name for name in ("npu.c", "startup.c", "model.S", "board.c")]
        subprocess.run([COMPILER, *FLAGS, "-c", *sources], cwd=self.folder, check=True)
        return [self.folder / f"{source.stem}.o" for source in sources]

    def build(self, image, main, before="", semihosted=False, flags=(), script=EXAMPLE / "corstone300.ld"):
        """`main` is the body of that function. With `semihosted`, the C library does its own input and output."""
        objects, library = self.objects, "--specs=nosys.specs"
        if semihosted:
            objects, library = objects[:-1], "--specs=rdimon.specs"
            before += "void initialise_monitor_handles(void); void board_init(void) { initialise_monitor_handles(); }"
        source = image.with_suffix(".c")
        source.write_text(f"{PRELUDE}\n{before}\nint main(void)\n{{\n{main}\n}}\n")
        command = [
            COMPILER,
            *FLAGS,
            f"-I{self.folder}",
            source,
            *objects,
            "-T",
            script,
            *LINKING,
            library,
            *flags,
            "-o",
            image,
        ]
        built = subprocess.run(command, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        return image
