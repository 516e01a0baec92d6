"""Each of the commonest faults is planted, and its cause must be named."""

import re
import subprocess

import pytest

from npusim import Simulator

pytestmark = pytest.mark.slow

# Like Arm's driver, it looks the job over and may refuse it before the NPU is touched.
FUSSY_DRIVER = """
APART int ethosu_invoke_v3(void *driver, const uint32_t *payload, int size, uint64_t *bases, size_t *sizes, int count)
{
    npu_init();
    if (payload[2] != NPU(0x28) || bases[1] % 16 || sizes[2] > FAST_ROOM) {
        return -1;
    }
    return !infer();
}

static void invoke(size_t arena_bytes)
{
    uint64_t bases[] = {(uint32_t)job.regions[0], (uint32_t)job.regions[1], (uint32_t)job.regions[2]};
    size_t sizes[] = {0, arena_bytes, MODEL_FAST_BYTES};
    const void *payload = (const uint8_t *)job.commands - 32;
    puts(ethosu_invoke_v3(NULL, payload, MODEL_COMMAND_BYTES + 32, bases, sizes, 3) ? "invoke failed" : "done");
}
"""
DRIVER = f"#define FAST_ROOM 1000000\n{FUSSY_DRIVER}"
TICKING = "REGISTER(0xE000E014) = 32000; REGISTER(0xE000E010) = 7;"
# Points SysTick at a handler that does nothing. The example's own table would take it for a fault.
WITH_TICKS = f"""
    static void *table[128] __attribute__((aligned(512)));
    memcpy(table, (void *)0x10000000, 4 * (16 + NPU_INTERRUPT + 1));
    table[15] = tick;
    REGISTER(0xE000ED08) = (uint32_t)table;
    {TICKING}
"""
FLOAT_COUNT = r"""
    __asm volatile(".fpu fpv5-d16; vmov.f32 s0, #1.0; vmov s1, %0; 1: vsub.f32 s1, s1, s0; vcmp.f32 s1, #0;"
                   "vmrs APSR_nzcv, fpscr; bgt 1b" : : "r"(12000000.0f) : "cc");
"""
TICK = "static volatile uint32_t ticks; static void tick(void) { ticks++; }"


def address_of(image, symbol):
    listed = subprocess.run(["arm-none-eabi-nm", image], capture_output=True, text=True, check=True).stdout
    return int(re.search(rf"(?m)^(\w+) \w {symbol}$", listed)[1], 16)


def says(finished, *parts, status=1):
    assert finished.status == status, finished
    assert [part for part in parts if part not in finished.err] == [], finished.err


@pytest.mark.parametrize("npu", ["u55-256", "u85-256"])
def test_a_stream_for_another_npu_faults(firmware, boot, npu):
    finished = boot(firmware('puts(infer() ? "done" : "invoke failed");'), "--npu", npu)
    says(finished, f"'model' was compiled for ethos-u55-128, and this NPU is an ethos-{npu}", "--npu ethos-u55-128")
    assert "invoke failed" in finished.out


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["with symbols", "stripped"])
def test_a_driver_that_refuses_a_stream_for_another_npu_is_explained(firmware, boot, flags):
    finished = boot(firmware("invoke(MODEL_ARENA_BYTES);", DRIVER, flags=flags), "--npu", "u55-64")
    says(finished, "was compiled for ethos-u55-128, and this NPU is an ethos-u55-64")
    assert "invoke failed" in finished.out


def test_a_driver_that_refuses_a_misaligned_arena_is_explained(firmware, boot):
    finished = boot(firmware("job.regions[ARENA] = arena + 8; invoke(MODEL_ARENA_BYTES);", DRIVER))
    says(finished, "the driver will refuse the job", "region 1 is misaligned", "(8 bytes into 'arena')")


def test_a_driver_that_lacks_fast_memory_is_explained(firmware, kit, boot):
    image = firmware("invoke(MODEL_ARENA_BYTES);", f"#define FAST_ROOM 16\n{FUSSY_DRIVER}", npu="u65-256")
    fast = next(each.size for each in Simulator(kit("u65-256").model).program.memories if each.role == "fast")
    says(boot(image), "the driver refused the job", f"needs {fast:,} bytes of fast memory")


def test_a_driver_that_takes_the_job_is_left_in_peace(firmware, boot):
    finished = boot(firmware("invoke(MODEL_ARENA_BYTES); invoke(MODEL_ARENA_BYTES);", DRIVER))
    says(finished, "2 inferences", status=0)
    assert "driver" not in finished.err


def test_a_driver_for_another_family_is_explained_and_fails_if_it_was_given_a_model(firmware, kit, boot):
    image, cause = firmware("if (NPU(0x28) >> 28 == 2) infer();"), "built for another family than the ethos-u55-128"
    says(boot(image), cause, status=0)
    says(boot(image, "--data", f"{kit().model}@0x90000000"), cause)


def test_firmware_with_no_model_may_just_read_which_npu_it_has(firmware, boot):
    finished = boot(firmware('printf("%lx", NPU(0x28));'), "--npu", "u65-512")
    assert (finished.status, finished.out[:8]) == (0, "10006009")


POINTERS = {
    "job.regions[ARENA] = arena + 4;": ("region 1 (the arena) is misaligned", "(4 bytes into 'arena')"),
    "job.regions[ARENA] = near;": ("region 1 (the arena)", "('near'), in the DTCM, which the NPU cannot reach"),
    "job.regions[WEIGHTS] = NULL;": ("region 0 (the weights) is at 0x00000000", "in the ITCM"),
    "job.regions[WEIGHTS] = (void *)0x0A000000;": ("0x0a000000, where the Corstone-300 has no memory",),
    "job.commands = memcpy(near, job.commands, MODEL_COMMAND_BYTES);": ("the command stream is at", "in the DTCM"),
    "job.commands = memcpy(arena + 20004, job.commands, MODEL_COMMAND_BYTES);": ("the command stream is misaligned",),
    "job.regions[ARENA] = (void *)0x313FE000;": ("outside region 1 (the arena)", "the SRAM ends after 8,192"),
    "job.regions[ARENA] = (void *)0x38000000;": ("writes to region 1 (the arena), at 0x38000000", "in flash"),
    "job.command_bytes = 0;": ("QSIZE is 0",),
    "job.command_bytes -= 4;": ("the stream ends without OP_STOP",),
    "job.regions[ARENA] = (void *)0x80000000;": ("operation 'op0_", "behind the read-only ext port"),
}


@pytest.mark.parametrize("mistake", POINTERS)
def test_a_bad_pointer_is_named_and_fails_a_run_that_claims_success(firmware, boot, mistake):
    near = "static uint8_t near[MODEL_ARENA_BYTES] __attribute__((aligned(16)));"
    code = f'{mistake} npu_init(); npu_start(&job); puts(npu_poll_until_done() ? "done" : "invoke failed");'
    finished = boot(firmware(code, near))
    says(finished, *POINTERS[mistake])
    assert "invoke failed" in finished.out


def test_a_pointer_that_the_stream_never_uses_may_be_anything(firmware, boot):
    assert boot(firmware("job.regions[FAST_MEMORY] = (void *)3; return !(infer() && is_right());")).status == 0


def test_firmware_that_recovers_from_a_fault_keeps_its_status(firmware, boot):
    code = "job.command_bytes -= 4; infer(); job.command_bytes += 4; return !(infer() && is_right());"
    says(boot(firmware(code)), "the NPU stopped", status=0)


def test_another_streams_success_does_not_hide_a_models_failure(firmware, boot):
    stop = 'static const uint32_t stop[4] __attribute__((section(".model"), aligned(16))) = {0xFFFF0000};'
    code = "job.regions[WEIGHTS] = NULL; infer(); job.commands = stop; job.command_bytes = 4; return !infer();"
    says(boot(firmware(code, stop)), "the NPU stopped", "1 inference")


def test_a_run_that_a_reset_cuts_short_is_a_failure(firmware, boot):
    says(boot(firmware("npu_init(); start(); npu_init();")), "reset the NPU in mid-run")


def test_an_operation_that_leaves_its_arena_is_named_with_what_it_spoils(firmware, kit, boot, demo_model):
    both = "static uint8_t small[16000] IN_SRAM; uint8_t victim[40000] IN_SRAM;"
    code = 'job.regions[ARENA] = small; memset(victim, 0, 40000); infer(); printf("%d", victim[5] || victim[6]);'
    image = firmware(code, both, flags=["-fno-toplevel-reorder"])
    finished = boot(image, "--source", demo_model)

    result = Simulator(kit().model, source=demo_model).estimate()
    arena = next(index for index, memory in enumerate(result.memories) if memory.role == "arena")
    beyond = [(op, at) for op in result.ops for at in op.writes if at.memory == arena and at.start + at.length > 16000]
    first, access = beyond[0]
    address = address_of(image, "small") + max(access.start, 16000)
    says(finished, f"operation '{first.name}'", f"writes outside region 1 (the arena), at {address:#x}", "'victim')")
    says(finished, "'small' ends after 16,000")
    assert finished.out.startswith("1")  # as on hardware, the damage is done


def test_without_a_model_or_an_array_the_drivers_size_bounds_the_arena(firmware, boot):
    code = """
        uint8_t *copy = memcpy((void *)0x80000000, job.commands - 32, MODEL_COMMAND_BYTES + 32);
        copy[32 + MODEL_COMMAND_BYTES - 1] = 0x7F; /* another mask for OP_STOP, so that it is no model's stream */
        job.commands = copy + 32;
        job.regions[ARENA] = (void *)0x31100000;
        invoke(10000);
    """
    says(boot(firmware(code, DRIVER)), "outside region 1", "was told ends after 10,000", "stream at 0x80000020")


def test_a_fast_memory_on_top_of_the_arena_is_named(firmware, boot):
    code = "job.regions[ARENA] = job.regions[FAST_MEMORY] = (void *)0x31100000; infer();"
    says(boot(firmware(code, npu="u65-256")), "(the arena) and region 2 (the fast memory) overlap")


CPU_FAULTS = {
    "return REGISTER(0x30080000);": "in 'guilty' at .* a bus fault, on an access to 0x30080000, where",
    '__asm("udf 0");': "in 'guilty' at .* an undefined instruction",
    "REGISTER(0xE000ED14) |= 16; return 5 / zero;": "in 'guilty' at .* a division by zero",
    '__asm("ldrd r0, r1, [%0]" : : "r"(arena + 1) : "r0", "r1");': "in 'guilty' at .* an unaligned access",
    "return ((int (*)(void))zero)() + 1;": "at 0x00000000, called from 'guilty'.* a null or damaged function pointer",
    '__asm(".fpu fpv5-d16; vmov s0, r0");': "in 'guilty' at .* CPACR has that unit turned off",
    "volatile int depth = zero; return depth ? 0 : guilty() + depth;": "in or below 'guilty'.* a stack overflow",
    '__asm("bkpt 1");': "in 'guilty' at .* a breakpoint instruction",
    'REGISTER(0xE000ED24) = 7 << 16; __asm("udf 0");': "took a UsageFault in 'guilty'",
    '__asm("msr psp, %0; msr control, %1; isb; udf 0" : : "r"(arena + 512), "r"(2));': "in 'guilty' at .* undefined",
}


@pytest.mark.parametrize("code", CPU_FAULTS)
def test_a_cpu_fault_is_named_with_its_function(firmware, boot, code):
    guilty = f"volatile int zero; APART int guilty(void) {{ {code} return 0; }}"
    finished = boot(firmware('guilty(); puts("survived");', guilty))
    says(finished, "handler never returns")
    assert re.search(CPU_FAULTS[code], finished.err), finished.err


def test_a_fault_just_after_its_handler_was_changed_is_still_named(firmware, boot):
    code = 'REGISTER(0x1000000C) = (uint32_t)other; __asm("dsb; udf 0" : : : "memory");'
    says(boot(firmware(code, "void other(void) { exit(4); }")), "an undefined instruction", status=4)


def test_a_cpp_functions_name_is_shown_as_its_source_has_it(firmware, boot):
    mangled = 'int run(void) __asm("_ZNK3app5Model3RunEv"); APART int run(void) { __builtin_trap(); }'
    says(boot(firmware("run();", mangled)), "in 'app::Model::Run' at")


@pytest.mark.parametrize(("code", "status"), [(7, 7), (0, 1)])
def test_a_handler_that_exits_gives_its_status_but_no_success(firmware, boot, code, status):
    finished = boot(firmware('__asm("udf 0");', f"void fault_handler(void) {{ exit({code}); }}"))
    says(finished, "the CPU took a HardFault in 'main'", status=status)


def test_a_lockup_is_named_and_the_console_is_not_lost(firmware, boot):
    finished = boot(firmware('puts("so far"); __asm("udf 0");', 'void fault_handler(void) { __asm("udf 0"); }'))
    says(finished, "the CPU took a HardFault in 'main'", "the CPU locked up in 'fault_handler'")
    assert finished.out == "so far\n"


SLEEPS = {
    "npu_init(); start(); npu_sleep_until_done();": "has not enabled that in the NVIC",
    "board_enable_interrupt(16); npu_init(); start(); npu_sleep_until_done();": "in the NVIC, only 16",
    f'{WITH_TICKS} npu_init(); start(); while (!done) __asm("wfe");': "has not enabled that in the NVIC",
    'board_enable_interrupt(56); __asm("cpsid i"); npu_init(); start(); while (!done) __asm("wfi");': "PRIMASK",
    "board_enable_interrupt(56); npu_init(); npu_sleep_until_done();": "the NPU is not running, and no timer",
    'infer(); while (!done) __asm("wfe");': "the NPU is not running, and no timer",
}


@pytest.mark.parametrize("code", SLEEPS, ids=range(len(SLEEPS)))
def test_sleep_on_an_interrupt_that_will_never_come_is_named(firmware, boot, code):
    finished = boot(firmware(code, f"{TICK} volatile bool done;"))
    says(finished, "the firmware is asleep in '", "on an interrupt that will never come", SLEEPS[code])


def test_a_missing_handler_of_the_npus_interrupt_is_named(firmware, boot):
    code = "REGISTER(0x10000000 + 4 * (16 + NPU_INTERRUPT)) = REGISTER(0x1000000C); infer();"
    says(boot(firmware(code)), "the handler of the NPU's interrupt never returns: it waits in 'fault_handler'")


def test_polling_an_npu_that_was_never_started_is_named(firmware, boot):
    says(boot(firmware("npu_init(); while (!(NPU(4) & 32)) {}")), "polls the NPU in 'main'", "is stopped")


@pytest.mark.parametrize(
    "wait",
    [
        f'{WITH_TICKS} while (ticks < 700) __asm("wfi");',
        "for (volatile int i = 0; i < 12000000; i++) {}",
        f"REGISTER(0xE000ED88) = 0xF << 20; {FLOAT_COUNT}",
        f"{WITH_TICKS} npu_poll_until_done(); while (ticks < 60) NPU(4);",
    ],
    ids=["a timer", "a count in memory", "a count in a floating-point register", "polling between frames"],
)
def test_a_long_silence_that_will_end_is_not_cut_short(firmware, boot, wait):
    assert boot(firmware(f"npu_init(); start(); {wait} return !npu_poll_until_done();", TICK)).status == 0
