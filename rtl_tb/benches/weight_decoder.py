"""npu_weight_decoder against npusim's decoder, on streams from Vela's encoder, and its rate against hw/rates.py."""

from itertools import product

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from npudriver.errors import Fault
from npusim.boards.parameters import parameters_of
from npusim.compute.standard_decoder import decode, progress
from npusim.hw.schedule.rates import decode_cycles
from npusim.ops.types import WeightLoad
from rtl_tb.support import clocking
from rtl_tb.support.compare import BLOCK_TOLERANCE, close_cycles, generator, same_values
from rtl_tb.support.handshake import Source
from rtl_tb.support.system import RTL_CORE
from tests.compute.test_standard_decoder import DISTRIBUTIONS, encoded
from tests.hw.bench import convolution

LANES, WEIGHT_BITS = 8, 9
WORD = 8  # bytes
PATIENCE = 200  # cycles without a transfer, after which the decoder has hung
FIELDS = {"run_code": 3, "count": 15, "index_code": 3, "truncated": 1, "new_palette": 1, "offset": 5, "palette_size": 5}
NO_ZERO_RUNS, UNCOMPRESSED = 6, 7


def first_header(stream):
    bits, header = int.from_bytes(stream[:WORD].tobytes(), "little"), {}
    for name, width in FIELDS.items():
        bits, header[name] = divmod(bits, 1 << width)
    return header


def with_header(stream, **changes):
    bits, position = int.from_bytes(stream.tobytes(), "little"), 0
    for (name, width), old in zip(FIELDS.items(), first_header(stream).values(), strict=True):
        bits ^= (old ^ changes.get(name, old)) << position
        position += width
    return np.frombuffer(bits.to_bytes(len(stream), "little"), np.uint8)


def coding_modes(stream):
    header = first_header(stream)
    indices = "uncompressed" if header["index_code"] == UNCOMPRESSED else "truncated" if header["truncated"] else "rice"
    return {(indices, "palette" if header["palette_size"] else "direct"), ("run_code", header["run_code"])}


async def start(dut):
    dut.start_i.value = dut.stream_valid_i.value = dut.weights_ready_i.value = 0
    await clocking.start(dut)


async def run(dut, name, stream, offered=1.0, accepted=1.0, abandon_after=None):
    """The weights, or None after an error, and the cycles. A word is offered, or a beat accepted, with that chance."""
    rng, words, edge = generator(name), stream.view("<u8").tolist(), dut.clk_i.rising_edge
    dut.start_i.value = 1
    await edge
    dut.start_i.value = 0
    items = [{"stream_data_i": word, "stream_last_i": n == len(words)} for n, word in enumerate(words, 1)]
    source, began, codes, idle = Source(dut, "stream", items, rng, offered), clocking.cycle(), [], 0
    while clocking.cycle() - began != abandon_after:
        source.offer()
        dut.weights_ready_i.value = ready = bool(rng.random() < accepted)
        await edge
        idle = 0 if source.sample() else idle + 1
        if ready and dut.weights_valid_o.value:
            assert len(codes) % LANES == 0, f"{name}: a beat before the last is not full"
            beat, idle = int(dut.weights_o.value), 0
            codes += [beat >> WEIGHT_BITS * lane & 0x1FF for lane in range(int(dut.weights_count_o.value))]
        if dut.done_o.value:
            assert not source.left, f"{name}: done after {source.sent} of {len(words)} words"
            break
        assert idle < PATIENCE, f"{name}: hangs after {source.sent} words and {len(codes)} weights"
    dut.stream_valid_i.value = 0
    weights = (np.array(codes, np.int16) ^ 0x100) - 0x100
    return None if dut.error_o.value else weights, clocking.cycle() - began


async def check(dut, name, stream, count, **pace):
    weights, cycles = await run(dut, name, stream, **pace)
    assert weights is not None, f"{name}: the RTL refuses a stream that the model decodes"
    same_values(name, weights, decode(stream, count).weights)
    return cycles


async def check_refused(dut, name, stream):
    weights, _ = await run(dut, name, stream, 0.8, 0.8)
    assert weights is None, f"{name}: the RTL decodes a stream that the model refuses"


def drawn(name, count):
    return encoded(DISTRIBUTIONS[name](generator(f"{name} {count}"), count))


@cocotb.test
async def every_coding_mode(dut):
    await start(dut)
    rng, modes = generator("pace"), set()
    cases = [(name, count, drawn(name, count)) for name, count in product(DISTRIBUTIONS, (1, 13, 75, 600))]
    for name, count, stream in [*cases, ("a ramp", 89, encoded(range(-44, 45)))]:
        modes |= coding_modes(stream)
        offered, accepted = rng.choice([0.2, 0.7, 1]), rng.choice([0.4, 0.8, 1])
        await check(dut, f"{count} weights of {name}", stream, count, offered=offered, accepted=accepted)
    expected = set(product(("rice", "truncated", "uncompressed"), ("palette", "direct")))
    expected |= {("run_code", code) for code in (0, 1, 2, 3, NO_ZERO_RUNS)}
    assert modes >= expected, f"the stimulus lacks {expected - modes}"


@cocotb.test
async def several_slices(dut):
    await start(dut)
    stream = drawn("changing", 5000)
    assert decode(stream, 5000).slices > 3
    await check(dut, "changing statistics", stream, 5000, offered=0.7, accepted=0.8)
    joined = np.concatenate([drawn(name, 37) for name in DISTRIBUTIONS])
    await check(dut, "joined streams", joined, 37 * len(DISTRIBUTIONS), accepted=0.8)


@cocotb.test
async def quotients_that_span_chunks(dut):
    await start(dut)
    outliers = generator("outliers").integers(-1, 2, 800)
    outliers[[5, 300, 301, 799]] = 255, -255, 90, -17
    lonely = np.zeros(3000, int)
    lonely[[700, 701, 2100]] = 3, -255, 1
    for name, weights in (("outliers", outliers), ("long runs", lonely)):
        await check(dut, name, encoded(weights), len(weights), accepted=0.9)


@cocotb.test
async def a_start_abandons_the_stream_before(dut):
    await start(dut)
    for cycles in (2, 5, 9, 20):
        await run(dut, "abandoned", drawn("sparse_0.15", 600), accepted=0.5, abandon_after=cycles)
        await check(dut, f"a start after {cycles} cycles", drawn("bell_3", 75), 75)
    await ClockCycles(dut.clk_i, 2)
    assert not (dut.done_o.value or dut.weights_valid_o.value or dut.stream_ready_o.value)


def damaged_streams():
    rng, whole = generator("damage"), drawn("bell_10", 150)
    for length in range(WORD, len(whole), WORD):
        yield f"cut to {length} bytes", whole[:length]
    for field, value in (("run_code", 4), ("run_code", 5), ("index_code", 6), ("new_palette", 0), ("count", 0x7FFF)):
        yield f"{field} set to {value}", with_header(whole, **{field: value})
    yield "codes past 511", with_header(encoded(rng.permutation(np.arange(-255, 256))), offset=31)
    yield "an endless quotient", with_header(np.full(1024, 0xFF, np.uint8), run_code=6, index_code=0, truncated=0)
    for name, trial in product(DISTRIBUTIONS, range(3)):
        stream = drawn(name, 75).copy()
        stream[rng.integers(min(len(stream), 8 << 2 * trial))] ^= 1 << rng.integers(8)
        yield f"{name} with a flipped bit, trial {trial}", stream


@cocotb.test
async def damage_is_judged_as_by_the_model(dut):
    await start(dut)
    causes = set()
    for name, stream in damaged_streams():
        try:
            decode(stream, 4999)  # more than any holds, so that the model either counts the weights or finds a fault
        except Fault as fault:
            cause = fault.cause.removeprefix("corrupt weight stream: ")
            if not cause.startswith("it holds"):
                causes.add(cause)
                await check_refused(dut, name, stream)
            elif (count := cause.split()[2]).isdigit():
                await check(dut, name, stream, int(count), accepted=0.8)
    assert causes == {"it ends inside a slice", "a slice header is invalid", "a weight does not fit in 9 bits"}


@cocotb.test
async def a_run_past_the_counter_is_refused(dut):
    """Needs RunBits=12."""
    await start(dut)
    await check(dut, "a run that fits", encoded([1, *[0] * 250, 1]), 252)
    await check_refused(dut, "a run that does not fit", encoded([1, *[0] * 4200, 1]))


@cocotb.test
async def rate(dut):
    await start(dut)
    layer, count = convolution("ethos-u55-32", (1, 1, 8), 8), 4096
    parameters = parameters_of(layer.npu, RTL_CORE.npu)
    names = ("all_9_bit", "zeros", "bell_1", "bell_3", "bell_40", "sparse_0.05", "sparse_0.3", "16_values", "changing")
    streams = {name: drawn(name, count) for name in names}
    for dense in (64, 256):  # weights in a row, and then as many zeros
        weights = generator("padding").integers(-127, 128, count) * (np.arange(count) // dense % 2 == 0)
        streams[f"{dense} weights and their padding in turn"] = encoded(weights)
    for name, stream in streams.items():
        decoded = decode(stream, count)
        load = WeightLoad(
            count, decoded.chunks, len(stream), count - np.count_nonzero(decoded.weights), progress(stream, decoded)
        )
        model = parameters.decode_latency + round(decode_cycles(layer.steps()[0], load, layer.npu, parameters))
        close_cycles(f"decoding {name}", await check(dut, name, stream, count), model, BLOCK_TOLERANCE)
