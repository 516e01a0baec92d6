"""Firmware gets the right values, and the counts of `npusim run`, however it waits for the NPU."""

import re
import shlex

import numpy as np
import pytest

from npusim import Simulator
from tests.firmware.building import EXAMPLE
from tests.oracle import reference

pytestmark = pytest.mark.slow
NPUS = ("u55-128", "u65-256", "u85-256")
FLASH = {"read_latency": 64, "write_latency": 0, "max_reads": 2, "max_writes": 0}
FLASH |= {"pulse_on": 320, "pulse_off": 80, "bandwidth_cap": 50}
SET_FLASH = "board_set_adapter(EXT_ADAPTER, (adapter_settings){2, 0, 64, 0, 320, 80, 50});"


def counts_of(model, system="corstone-unset", **options):
    counters = Simulator(model, system=system, **options).estimate().counters
    ports = ("SRAM", "EXT") if "SRAM_RD_DATA_BEAT_RECEIVED" in counters else ("AXI0", "AXI1")
    events = ["NPU_ACTIVE", "MAC_ACTIVE", *(f"{port}_RD_DATA_BEAT_RECEIVED" for port in ports)]
    return [counters[event] for event in events]


def printed_counts(finished):
    return [list(map(int, line.split()[1:])) for line in finished.out.splitlines() if line.startswith("counts")]


@pytest.mark.parametrize("npu", NPUS)
def test_the_example_runs_and_says_how_to_time_its_model_alike(kit, boot, npusim, npu):
    finished = boot(kit(npu).example)
    assert (finished.status, "The output is right." in finished.out) == (0, True), finished
    options = shlex.split(re.search(r"in the same way with (.*)", finished.err)[1])
    cycles = re.search(r"NPU cycles: (\d+)", finished.out)[1]
    assert f"Cycles    {int(cycles):,} " in npusim("run", kit(npu).model, "--timing-only", *options).out


def test_a_system_file_holds_until_an_adapter_is_set_and_is_named_by_its_path(firmware, kit, boot, tmp_path):
    (tmp_path / "slow.toml").write_text('base = "corstone-unset"\n[sram]\nread_latency = 90\n')
    finished = boot(firmware("infer(); print_counts();"), "--system", "slow.toml")
    assert printed_counts(finished) == [counts_of(kit().model, overrides={"sram.read_latency": 90})]
    assert "--system slow.toml\n" in finished.err


def test_the_examples_check_can_fail(kit, boot, tmp_path):
    image, expected = kit().example.read_bytes(), (kit().folder / "expected.bin").read_bytes()
    at = image.rindex((kit().folder / "input.bin").read_bytes()[-64:])
    (tmp_path / "wrong.elf").write_bytes(image[:at] + image[at:].replace(expected, bytes(len(expected)), 1))
    finished = boot("wrong.elf")
    assert (finished.status, "The output is wrong." in finished.out) == (1, True)


@pytest.mark.parametrize("npu", NPUS)
def test_loaded_input_gives_tflite_micros_output_and_the_counts_of_run(firmware, kit, boot, demo_model, tmp_path, npu):
    image = firmware(
        """
        npu_init();
        memcpy(arena + MODEL_INPUT_OFFSET, (void *)0x92000000, MODEL_INPUT_BYTES);
        npu_start(&job);
        npu_poll_until_done();
        memcpy((void *)0x93000000, arena + MODEL_OUTPUT_OFFSET, MODEL_OUTPUT_BYTES);
        print_counts();
        """,
        npu=npu,
    )
    given = np.random.default_rng(5).integers(-128, 128, (1, 48, 48, 3), dtype=np.int8)
    (tmp_path / "in@put.bin").write_bytes(given.tobytes())
    finished = boot(image, "--data", "in@put.bin@0x92000000", "--dump", "out/put.bin@0x93000000,10")
    assert finished.status == 0
    assert (tmp_path / "out/put.bin").read_bytes() == reference(demo_model.read_bytes(), [given])[0].tobytes()
    assert printed_counts(finished) == [counts_of(kit(npu).model)]


WAITS = {
    "asleep": "npu_sleep_until_done();",
    "polling": "while (NPU(4) & 1) {}",
    "polling QREAD": "while (NPU(0x18) < MODEL_COMMAND_BYTES) {}",
    "a bare WFI, which an early interrupt would leave asleep": '__asm("wfi");',
    "spinning on a flag": "while (!done) {}",
    "a wait for an event": 'while (!done) __asm("wfe");',
}


@pytest.mark.parametrize("wait", WAITS)
def test_every_way_of_waiting_gives_the_same_counts(firmware, kit, boot, wait):
    image = firmware(
        f"""
        REGISTER(0x10000000 + 4 * (16 + NPU_INTERRUPT)) = (uint32_t)handler;
        board_enable_interrupt(NPU_INTERRUPT);
        npu_init();
        NPU(0x184) = 1u << 31; /* counts every cycle, idle ones too */
        start();
        {WAITS[wait]}
        print_counts();
        printf("total %lu\\n", NPU(0x1A0));
        return !is_right();
        """,
        "volatile bool done; void handler(void) { npu_interrupt_handler(); done = true; }",
    )
    finished, counts = boot(image), counts_of(kit().model)
    assert (finished.status, printed_counts(finished)) == (0, [counts]), finished
    assert f"total {counts[0]}\n" in finished.out


def test_polling_sees_the_run_go_on_and_takes_few_reads(firmware, boot):
    image = firmware(
        """
        npu_init();
        start();
        uint32_t polls = 0, moves = 0, last = 0;
        for (; NPU(4) & 1; polls++) {
            uint32_t offset = NPU(0x18);
            moves += offset > last;
            last = offset;
        }
        printf("%lu %lu", polls, moves);
        """
    )
    polls, moves = map(int, re.match(r"(\d+) (\d+)", boot(image).out).groups())
    assert 2 <= moves <= polls <= 10  # the 50,000 cycles pass in strides that double from 64


def test_a_soft_reset_abandons_a_run_and_the_next_is_right(firmware, kit, boot):
    image = firmware(
        """
        __asm("cpsid i");
        npu_init();
        start();
        npu_init();
        printf("status %lu\\n", NPU(4));
        bool went_well = infer();
        print_counts();
        return !(went_well && is_right());
        """
    )
    finished = boot(image)
    assert (finished.status, printed_counts(finished)) == (0, [counts_of(kit().model)])
    assert "status 0\n" in finished.out


def test_the_adapters_count_from_when_they_are_set_and_outlast_a_reset(firmware, kit, boot):
    image = firmware(
        f"""
        infer(); print_counts();
        {SET_FLASH}
        infer(); print_counts();
        REGISTER(EXT_ADAPTER) = 64; /* it has six bits */
        printf("%lu %lu %lx\\n", REGISTER(EXT_ADAPTER), REGISTER(EXT_ADAPTER + 0xC), REGISTER(SRAM_ADAPTER + 0x38));
        """
    )
    finished = boot(image)
    slowed = counts_of(kit().model, overrides={f"ext.{key}": value for key, value in FLASH.items()})
    assert printed_counts(finished) == [counts_of(kit().model), slowed]
    assert slowed[0] > counts_of(kit().model)[0]
    assert "0 64 1117\n" in finished.out


def test_a_model_that_is_copied_to_the_sram_is_timed_there_and_keeps_its_name(firmware, kit, boot):
    image = firmware(
        f"""
        {SET_FLASH}
        memcpy(copy, model, model_input - model);
        job.commands = copy + MODEL_COMMANDS_OFFSET - 0x10000000; /* its other address */
        job.regions[WEIGHTS] = copy + MODEL_WEIGHTS_OFFSET;
        infer();
        print_counts();
        return !is_right();
        """,
        "static uint8_t copy[65536] IN_SRAM;",
    )
    finished = boot(image)
    assert (finished.status, printed_counts(finished)) == (0, [counts_of(kit().model, memory_mode="Sram_Only")])
    assert "inference 1: model " in finished.err


def test_a_model_and_code_in_flash_are_loaded(firmware, kit, boot, tmp_path):
    script = tmp_path / "flash.ld"
    script.write_text(
        (EXAMPLE / "corstone300.ld").read_text().replace("0x70000000", "0x38000000").replace("*(.model)", "*(.model*)")
    )
    main = "npu_init(); start(); npu_poll_until_done(); return is_right() ? in_flash() : 1;"
    in_flash = '__attribute__((section(".model.code"), noipa)) int in_flash(void) { return REGISTER(0x28700000); }'
    (tmp_path / "word").write_bytes(b"\x07\0\0\0")
    assert boot(firmware(main, in_flash, script=script), "--data", "word@0x38700000").status == 7


def test_on_a_board_each_address_is_timed_by_its_own_memory(firmware, kit, boot):
    image = firmware(f"{SET_FLASH} infer(); print_counts();", npu="u55-256")
    finished = boot(image, "--board", "renesas-ra8p1")
    outside = counts_of(kit("u55-256").model, system="renesas-ra8p1", weights="external")
    assert printed_counts(finished) == [outside]
    assert outside[0] > 1.2 * counts_of(kit("u55-256").model, system="renesas-ra8p1", weights="sram")[0]
    assert "has no timing adapters" in finished.err


def test_ports_that_no_memory_mode_has_are_pointed_out_and_not_passed_off_as_one(firmware, boot):
    pointers = "NPU(0x10) = (uint32_t)job.commands; NPU(0x80) = (uint32_t)job.regions[0]; NPU(0x88) = (uint32_t)arena;"
    start = "NPU(0x20) = job.command_bytes; NPU(0x1C) = 2; NPU(0x3C) = 0; NPU(8) = 1;"
    finished = boot(firmware(f"npu_init(); {pointers} {start} npu_poll_until_done();"))
    assert finished.status == 0
    assert "region 0 lies in the DDR but goes through the sram port" in finished.err
    assert "in the same way" not in finished.err


def test_the_ports_limits_are_the_firmwares(firmware, kit, boot):
    image = firmware(f"{SET_FLASH} npu_init(); NPU(0x48) = 0; start(); npu_poll_until_done(); print_counts();")
    one_at_a_time = {f"ext.{key}": value for key, value in (FLASH | {"max_reads": 1}).items()}
    assert printed_counts(boot(image)) == [counts_of(kit().model, overrides=one_at_a_time)]


def test_weights_that_change_between_inferences_are_read_again(firmware, boot):
    image = firmware(
        """
        infer();
        bool was_right = is_right();
        memset((uint8_t *)job.regions[WEIGHTS], 0x11, 80); /* the first layer's biases and scales */
        infer();
        printf("%d %d", was_right, is_right());
        """
    )
    assert boot(image).out.startswith("1 0")


def test_the_pmus_overflow_interrupts_in_mid_run(firmware, boot):
    image = firmware(
        """
        npu_init();
        start();
        npu_poll_until_done();
        NPU(0x194) = 1;
        NPU(0x300) = -1000;
        __asm("cpsid i");
        REGISTER(0xE000E284) = 1 << 24; /* the first run's interrupt is still pending */
        board_enable_interrupt(NPU_INTERRUPT);
        NPU(8) = 1;
        __asm("wfi");
        uint32_t count = NPU(0x300);
        printf("%lx %lu", NPU(4) & 0x41, count);
        """
    )
    assert boot(image).out.startswith("41 0")


def test_very_many_accesses_all_arrive_while_the_cpu_is_paused_in_between(firmware, boot):
    """With a trace the CPU is paused often, and a pause may overtake the stop for an access."""
    image = firmware("for (uint32_t i = 0; i < 600; i++) { NPU(0x80) = i; if (NPU(0x80) != i) return 1; }")
    assert boot(image, "--trace").status == 0


UNMODELLED = {
    "REGISTER(EXT_ADAPTER + 8) = 4;": "the ext timing adapter's MAXRW = 4 is not modelled",
    "REGISTER(SRAM_ADAPTER + 0x28) = 3;": "the sram timing adapter's MODE = 3 is not modelled",
    "(void)REGISTER(SRAM_ADAPTER + 0x24);": "the sram timing adapter's PERFCNT is not modelled",
    "NPU(0x380) = 81;": "PMU event WD_STALLED is not modelled",
    "(void)NPU(0x144);": "reading the register at 0x144 is not modelled",
    "*(volatile uint8_t *)(NPU_BASE + 8) = 1;": "a write to a part of a register",
    "REGISTER(0xE000ED0C) = 0x05FA0004; for (;;) {}": "the system was reset in 'main'",
    "REGISTER(0x50083018) = 0; REGISTER(0x5008301C) = -1; npu_init(); npu_start(&job);": "memory protection controller",
}


@pytest.mark.parametrize("code", UNMODELLED)
def test_what_is_not_modelled_is_named_and_fails_the_run(firmware, boot, code):
    finished = boot(firmware(code))
    assert (finished.status, UNMODELLED[code] in finished.err) == (2, True), finished
