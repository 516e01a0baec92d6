"""The command fetcher, decoder and sequencer, against the steps that npusim.ops parses from the same stream."""

import cocotb

from npudriver.isa.stream import Instruction, decode, encode, instruction
from npudriver.isa.u55 import COMMANDS
from npudriver.npus import npu_named
from npusim.ops.parser import listing
from npusim.ops.types import Dma, Operation
from rtl_tb.support import networks, records, structs
from rtl_tb.support.compare import generator, same_values
from rtl_tb.support.control import BASES, STREAM_ADDRESS, Control
from rtl_tb.support.subset import in_subset, probes

NPU = npu_named(networks.NPU)
_REACTION_CYCLES = 3


def command(mnemonic, **fields):
    return instruction(NPU, mnemonic, **fields)


STOP, CONV, DMA = command("OP_STOP", mask=0xFFFF), command("OP_CONV"), command("OP_DMA_START")
SMALLEST_SETUP = [
    *(command(f"SET_{name}_PRECISION", signed=1) for name in ("IFM", "OFM")),
    *(command(f"SET_{name}_LENGTH", value=16) for name in ("WEIGHT", "SCALE")),
    *(command(f"SET_{name}_REGION", region=1) for name in ("OFM", "DMA0_DST")),
]


def check_steps(name, run, stream):
    steps = listing(stream, NPU)
    same_values(f"the end of {name}", [run.ending, hex(run.offset)], ["end_of_stream", hex(steps[-1].offset + 4)])
    for kind, struct, expected in (
        (Operation, "operation", records.expected_operation),
        (Dma, "transfer", records.expected_transfer),
    ):
        own, taken = [step for step in steps if isinstance(step, kind)], getattr(run, struct).taken
        same_values(f"the count of {struct}s in {name}", len(taken), len(own))
        for step, bits in zip(own, taken, strict=True):
            fields = structs.unpack(f"{struct}_t", bits)
            for key, value in expected(step, BASES).items():
                same_values(f"{key} of the {step.title} at {step.offset:#x} in {name}", fields[key], value)


@cocotb.test
@cocotb.parametrize(name=["classifier", "windows"])
async def vela_streams_decode_as_in_the_model(dut, name):
    control = await Control(dut, generator(name)).start()
    (node,) = networks.simulator_of(name).program.npu_nodes
    check_steps(name, await control.run(node.payload.stream, stalls=0.3), node.payload.stream)


def _random_setting(random, name):
    """Any value in the subset that leaves the next operation in it too."""
    if name.endswith("_LENGTH") or name in ("SET_WEIGHT_BASE", "SET_SCALE_BASE"):
        return Instruction(COMMANDS.by_name[name], 16 * int(random.integers(1 << 8, 1 << 16)))
    if name in ("SET_OFM_REGION", "SET_DMA0_DST_REGION"):
        return command(name, region=int(random.choice([n for n, base in BASES.items() if base.port == "sram"])))
    if name.endswith("_M1") and "KERNEL" in name:  # of odd size, as it may be dilated
        return command(name, value=2 * int(random.integers(1, 10)))
    if name.endswith("_M1") and "BLK" not in name:
        low, high = (1, 20) if "0_M1" in name or "1_M1" in name else (14, 40)
        return command(name, value=int(random.integers(low, high)))
    if "PAD" in name:
        return command(name, value=int(random.integers(8)))
    while True:
        bits = int(random.integers(1 << 48)) & COMMANDS.by_name[name].defined_bits
        if in_subset(found := Instruction(COMMANDS.by_name[name], bits)):
            return found


@cocotb.test
async def random_registers_decode_as_in_the_model(dut):
    """Tiles, negative strides and every region, in a stream that starts on the upper half of a beat."""
    random = generator("registers")
    control = await Control(dut, random).start()
    names = sorted({probe.command.name for probe in probes() if in_subset(probe) and not probe.command.is_action})
    commands = []
    for turn in range(16):
        commands += [_random_setting(random, name) for name in random.permutation(names)[: 30 if turn else None]]
        commands += [command(random.choice(["OP_CONV", "OP_DEPTHWISE"]))]
        commands += [command("SET_DMA0_LEN", value=int(random.integers(1 << 20))), DMA]
    stream = encode([*commands, STOP])
    check_steps("a random stream", await control.run(stream, 40, 0.2, STREAM_ADDRESS + 4), stream)


@cocotb.test
async def each_command_waits_as_long_as_it_must_and_no_longer(dut):
    random = generator("waits")
    control = await Control(dut, random).start()
    waits = [command("OP_KERNEL_WAIT", outstanding=n) for n in range(4)]
    waits += [command("OP_DMA_WAIT", outstanding=n) for n in range(2)]
    commands = [each for wait in waits for each in (CONV, CONV, DMA, wait)]
    choices = [CONV, CONV, CONV, DMA, DMA, *waits]
    commands += [choices[n] for n in random.integers(len(choices), size=60)]
    for last in (CONV, DMA):
        stream = encode([*SMALLEST_SETUP, *commands, *waits, last, STOP])
        run, operations, transfers = await control.run(stream, longest_work=30), 0, 0
        check_steps("a stream of waits", run, stream)
        for step in listing(stream, NPU):
            action = getattr(step, "action", None) or step.title
            may_remain = {
                "conv": (NPU.family.kernels_in_flight - 1, transfers),
                "dma": (operations, NPU.family.dmas_in_flight - 1),
                "kernel_wait": (getattr(step, "value", 0), transfers),
                "dma_wait": (operations, getattr(step, "value", 0)),
                "stop": (0, 0),
            }[action]
            ends = run.operation.ends[: max(0, operations - may_remain[0])]
            ends += run.transfer.ends[: max(0, transfers - may_remain[1])]
            free, passed = max([run.reached[step.offset], *ends]), run.reached[step.offset + 4]
            assert free < passed <= free + _REACTION_CYCLES, (
                f"the {action} at {step.offset:#x} was free in cycle {free} and passed in {passed}"
            )
            operations, transfers = operations + (action == "conv"), transfers + (action == "dma")


async def _check_refusal(control, what, commands, ending="parse_error"):
    """The last command ends the run, once the operation before it is done, and nothing after it starts."""
    before = [*SMALLEST_SETUP, CONV, *commands[:-1]]
    await control.reset()
    run = await control.run(encode([*before, commands[-1], CONV, DMA, STOP]), longest_work=6)
    rtl = [
        run.ending,
        run.offset,
        len(run.operation.taken),
        len(run.transfer.taken),
        run.cycles > run.operation.ends[0],
    ]
    same_values(f"the end of a stream with {what}", list(map(str, rtl)), [ending, len(encode(before)), 1, 0, True])


@cocotb.test
async def each_command_has_a_parse_error_for_what_is_outside_the_subset(dut):
    """benches/command_check.py tries every value. This takes one of each command's all the way."""
    random = generator("outside")
    control = await Control(dut, random).start()
    outside = [probe for probe in probes() if not in_subset(probe)]
    for name, probe in {outside[n].command.name: outside[n] for n in random.permutation(len(outside))}.items():
        await _check_refusal(control, f"{name} {probe.operand:#x}", [probe])


@cocotb.test
async def work_that_the_core_cannot_do_does_not_start(dut):
    control = await Control(dut, generator("work")).start()
    to_table = command("SET_DMA0_DST_REGION", internal=1, region=1)

    def table(start, size):
        return [to_table, command("SET_DMA0_DST", address=start), command("SET_DMA0_LEN", value=size), DMA]

    too_wide = [command("SET_OFM_WIDTH_M1", value=0x8000), command("SET_KERNEL_STRIDE", stride_x_low=1), CONV]
    for what, commands in {
        "no weights": [command("SET_WEIGHT_LENGTH", value=0), CONV],
        "unaligned weights": [command("SET_WEIGHT_BASE", address=8), CONV],
        "too few scales": [command("SET_OFM_DEPTH_M1", value=1), CONV],
        "padding alone": [command("SET_IFM_PAD_TOP", value=1), CONV],
        "too wide an input": too_wide,
        "a copy to the banks": table(0x3800 - 8, 16),
        "a copy past the tables": table(0x3F00, 264),
        "a copy of part of a word": table(0x3800, 12),
    }.items():
        await _check_refusal(control, what, commands)
    for register, start in (("OFM", CONV), ("DMA0_DST", DMA)):
        await _check_refusal(control, "a write to axi1", [command(f"SET_{register}_REGION"), start], "write_abort")
    for missing in range(2):
        await control.reset()
        run = await control.run(encode([*SMALLEST_SETUP[:missing], *SMALLEST_SETUP[missing + 1 :], CONV, STOP]))
        same_values("the end of a stream that leaves an operand as uint8", run.ending, "parse_error")


@cocotb.test
async def runs_end_where_they_should_and_leave_nothing_for_the_next(dut):
    control = await Control(dut, generator("endings")).start()
    setup = encode(SMALLEST_SETUP)
    early_stop = encode([command("OP_IRQ", mask=5), command("OP_STOP", mask=0x100), *[CONV] * 100])
    for what, stream, expected in (
        ("stops early", early_stop, ["end_of_stream", 8, 5, 0x100]),
        ("has no OP_STOP", setup, ["", len(setup)]),
        ("is cut inside a command", setup[:12], ["parse_error", 8]),
        ("is empty", b"", ["", 0]),
        ("is one word", encode([STOP]), ["end_of_stream", 4, 0xFFFF]),
    ):
        run = await control.run(stream, stalls=0.3)
        same_values(f"a stream that {what}", [run.ending, run.offset, *run.interrupts], expected)
        assert not run.operation.taken
    stream = encode([*SMALLEST_SETUP, *[CONV] * 100, STOP])
    run = await control.run(stream, longest_work=20, halt_at=60)
    started = [each for each in decode(stream[: run.offset], NPU) if each.command.is_action]
    assert run.ending == "" and 0 < len(started) == len(run.operation.taken) < 60
    assert run.cycles > run.operation.ends[-1]
