"""Faults of each kind, seeded in streams that Vela wrote."""

from dataclasses import replace

import pytest

import npusim
from npudriver.isa.stream import instruction
from npudriver.program import Memory
from npusim.ops.types import INTERNAL
from tests.debug.mutation import Mutable
from tests.models import BY_ID
from tests.streams import Stream

NPUS = ("ethos-u55-64", "ethos-u65-512", "ethos-u85-256")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    def build(name, npu):
        case = BY_ID[name]
        path = tmp_path_factory.mktemp("check") / "model.tflite"
        path.write_bytes(case.build())
        return Mutable(npusim.Simulator(path, npu, memory_mode="Shared_Sram", vela_options=case.vela_options).program)

    return build


@pytest.fixture(scope="module", params=NPUS)
def good(request, compiled):
    return compiled("many_tables", request.param)


@pytest.fixture(scope="module", params=NPUS)
def striped(request, compiled):
    return compiled("cascade", request.param)


def kinds(program, **options):
    return {finding.kind for finding in npusim.check(program, **options).findings}


def found(program, kind, **options):
    findings = [finding for finding in npusim.check(program, **options).findings if finding.kind == kind]
    assert findings
    return findings[0]


def test_good_streams_are_silent(good):
    assert kinds(good.program) == set()


def test_rolling_buffers_are_silent(striped):
    assert any(len(op.ifm.tiles) > 1 for op in striped.operations)
    assert kinds(striped.program) == set()


def test_missing_dma_wait_names_both_parties_and_its_remedy_works(good):
    wait = good.named("OP_DMA_WAIT")[0]
    (finding,) = npusim.check(good.without(wait.offset)).findings
    assert finding.kind == "missing_dma_wait"
    assert finding.other_offset in [transfer.offset for transfer in good.transfers]
    assert finding.other_offset < wait.offset < finding.offset
    assert finding.operation == good.node.labels[finding.offset].name
    assert finding.other_operation in finding.message
    assert f"OP_DMA_WAIT {wait.fields['outstanding']} " in finding.remedy


def test_missing_kernel_wait(good):
    """A copy of the last result, straight after the operation that writes it."""
    *body, stop = good.commands
    result = good.operations[-1].writes[0]
    registers = {"SRC_REGION": {"region": result.region}, "DST_REGION": {"region": result.region}}
    registers |= {"SRC": {"address": result.start}, "DST": {"address": result.start + 16}, "LEN": {"value": 16}}
    copy = [instruction(good.npu, f"SET_DMA0_{name}", **fields) for name, fields in registers.items()]
    start, wait = instruction(good.npu, "OP_DMA_START"), instruction(good.npu, "OP_KERNEL_WAIT")
    finding = found(good.with_commands([*body, *copy, start, stop]), "missing_kernel_wait")
    assert finding.other_offset == good.operations[-1].offset
    assert kinds(good.with_commands([*body, *copy, wait, start, stop])) == set()


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.slow
def test_blockdep_too_large_and_its_remedy_works(compiled, npu):
    good = compiled("classifier", npu)
    largest, caught = 7 if good.npu.is_u85 else 3, 0
    for op in good.operations:
        for finding in npusim.check(good.setting(op, BLOCKDEP=largest)).findings:
            if finding.kind == "table_overwritten":  # the other duty of BLOCKDEP, on a part with 16 banks
                assert (good.npu.banks, finding.remedy) == (16, "set BLOCKDEP to 0")
                continue
            assert finding.kind == "blockdep_too_large"
            safe = int(finding.remedy.split()[3])
            assert op.blockdep <= safe < largest
            assert kinds(good.setting(op, BLOCKDEP=safe)) == set()
            caught += 1
    assert caught


def test_vela_leaves_most_of_a_packed_output_unwritten(tmp_path):
    """A fault of the Python core's, which comparison with TFLite Micro also shows."""
    path = tmp_path / "pack.tflite"
    path.write_bytes(BY_ID["pack"].build())
    assert kinds(path) == set()
    assert kinds(path, vela_options=["--debug-force-legacy-core"]) == {"output_not_written"}


def test_read_of_what_a_dropped_operation_would_have_written(striped):
    finding = found(striped.without(striped.operations[0].offset), "unwritten_read")
    assert finding.offset > striped.operations[0].offset


def test_access_outside_a_region(good):
    op = good.operations[-1]
    size = good.program.memories[good.node.regions[op.ofm.region].memory].size
    just_fits = size - op.writes[0].length
    assert "outside_region" not in kinds(good.setting(op, OFM_BASE0=just_fits))
    assert "OFM" in found(good.setting(op, OFM_BASE0=just_fits + 1), "outside_region").message
    assert "region 6" in found(good.setting(op, IFM_REGION=6), "outside_region").message


def test_write_to_constants_or_through_the_read_only_port(good):
    bad = good.setting(good.operations[-1], OFM_REGION=0, OFM_BASE0=0)
    assert "write_to_constants" in kinds(bad, memory_mode="Sram_Only")
    assert ("read_only_port" in kinds(bad, memory_mode="Shared_Sram")) == ("u55" in good.npu.name)
    expected = {"read_only_port"} if "u55" in good.npu.name else set()
    assert kinds(good.program, memory_mode="Dedicated_Sram") == expected


def test_misalignment(good):
    op = good.operations[0]
    assert "weight" in found(good.setting(op, WEIGHT_BASE=op.weights.streams[0].start + 4), "misaligned").message
    op = next(op for op in good.operations if op.ofm.bricked)
    assert "OFM" in found(good.setting(op, OFM_BASE0=op.ofm.tiles[0].base + 8), "misaligned").message


@pytest.mark.parametrize(
    ("axis", "unused_by", "used_by"),
    [("C", (2, 2, 16), (2, 2, 17)), ("Y", (1, 2, 16), (2, 2, 16)), ("X", (2, 1, 16), (2, 2, 16))],
)
def test_only_a_stride_that_is_taken_must_be_aligned(axis, unused_by, used_by, tmp_path):
    def misaligned(shape):
        stream = Stream("ethos-u55-128")
        x, y = (stream.empty((4, 4, 32), "int16")._replace(shape=shape) for _ in range(2))
        layout = {"layout": "nhcwb16" if axis == "C" else "nhwc"}
        stream.pool("max", x, y, IFM_PRECISION=layout, **{"IFM_STRIDE_Y": 128, f"IFM_STRIDE_{axis}": 33})
        return "misaligned" in kinds(stream.simulator(tmp_path).program)

    assert misaligned(used_by)
    assert not misaligned(unused_by)


def test_block_overflow(good):
    bad = good.setting(good.operations[0], OFM_BLK_HEIGHT_M1=31, OFM_BLK_WIDTH_M1=63)
    assert "32x64" in found(bad, "block_overflow").message


def test_table_overwritten_before_use(good):
    load = next(transfer for transfer in good.transfers if transfer.target.region == INTERNAL)
    position = [each.offset for each in good.commands].index(load.offset)
    twice = [*good.commands[: position + 1], instruction(good.npu, "OP_DMA_WAIT"), *good.commands[position:]]
    assert found(good.with_commands(twice), "table_overwritten").other_offset == load.offset


def test_output_never_written(good):
    finding = found(good.without(good.operations[-1].offset), "output_not_written")
    assert good.program.outputs[0].name in finding.message


def test_missing_stop(good):
    assert kinds(good.with_commands(good.commands[:-1])) == {"missing_stop"}


def test_wrong_npu(good):
    (finding,) = npusim.check(good.program, "ethos-u55-256").findings
    assert finding.kind == "wrong_npu"
    assert good.npu.name in finding.message
    assert "ethos-u55-256" in finding.remedy
    newer = replace(good.node.payload, id_word=0xF0000000)
    assert kinds(good.program.with_npu_nodes(lambda node: replace(node, payload=newer))) == {"wrong_npu"}


def test_absurd_sizes_are_refused(good):
    with pytest.raises(npusim.Error, match="past the limit"):
        npusim.check(good.setting(good.operations[0], OFM_HEIGHT_M1=65535, OFM_WIDTH_M1=65535))
    with pytest.raises(npusim.Error, match="past the limit"):
        npusim.check(replace(good.program, memories=(*good.program.memories, Memory("arena", 1 << 40))))


@pytest.mark.parametrize(
    "name",
    [
        "corpus/compiled/arm2021_person_uint8_u55-128/model_vela.tflite",
        "corpus/compiled/coreplat_ds_cnn_l_u65-512/model_vela.tflite",
        "corpus/compiled/pte_add_u55-128/model.pte",
        "timing/streams/mnv2_u55-128_vela3.0.0.tflite",
        "timing/streams/mnv2_u85-2048.tflite",
        "timing/streams/vww4_u85-1024.tflite",
    ],
)
def test_real_files_are_silent(data, name):
    report = npusim.check(data / name)
    assert report.operations
    assert report.findings == ()


def test_tensors_that_pass_between_streams_unnamed_or_in_parts_are_silent(data):
    report = npusim.check(data / "corpus/models/movenet_lightning.tflite", "ethos-u85-128")
    assert report.streams > 1
    assert report.findings == ()
