"""Traces that earlier releases wrote, less their events. Add a sample for each new version, and never remake one."""

from pathlib import Path

from npusim import Result

SAMPLES = Path(__file__).parent.parent / "samples"


def test_version_1_still_opens():
    result = Result.read_trace(SAMPLES / "version1" / "trace.json")
    assert (result.npu, result.system.clock, result.cycles) == ("ethos-u55-128", 500e6, 5284)
    assert [(op.name, op.kind, op.start, op.end, op.consumer) for op in result.ops] == [
        ("first (weights)", "dma", 81, 1764, 1),
        ("first", "conv", 1769, 4807, None),
        ("on the cpu", "cpu", 4807, 4807, None),
        ("last", "pool", 5061, 5284, None),
    ]
    assert [layer.cycles for layer in result.layers] == [4807, 0, 477]
    assert result.macs == 12 * 12 * 16 * 3 * 3 * 8
    assert result.traffic == {"sram": (4288, 3776), "ext": (2024, 0)}
    assert result._slices["mac"].tolist() == [(1, 2107, 3547, 1440), (1, 3547, 3835, 288), (3, 5175, 5199, 24)]
    assert result._traffic["beats"].sum() * 8 == 4288 + 3776 + 2024
