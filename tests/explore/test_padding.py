import pytest

from npusim import Simulator
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv
from npusim.explore.padding import padded_layers


def run_of(folder, channels, npu):
    graph = Graph()
    x = graph.input((1, 32, 32, 32), "int8", Quantization(1 / 128), "image", rms=0.58)
    (folder / f"{channels}.tflite").write_bytes(graph.to_bytes([conv(graph, x, channels, name="layer")]))
    simulator = Simulator(folder / f"{channels}.tflite", npu, memory_mode="Sram_Only")
    result = simulator.estimate()
    return result, padded_layers(simulator.program, result)


@pytest.mark.parametrize(("npu", "padded"), [("u55-128", 24), ("u65-512", 32), ("u85-256", 24)])
def test_17_channels_are_pointed_out_and_16_are_not(tmp_path, npu, padded):
    assert run_of(tmp_path, 16, npu)[1] == []
    odd, [found] = run_of(tmp_path, 17, npu)
    assert found.reasons == (f"17 output channels take as long as {padded}",)
    assert found.waste == pytest.approx(1 - 17 / padded)
    full, nothing = run_of(tmp_path, padded, npu)
    assert nothing == []
    assert odd.cycles == pytest.approx(full.cycles, rel=0.03)


@pytest.mark.parametrize(("first", "second"), [(17, 16), (16, 17)])
def test_streams_of_one_name_are_told_apart(tmp_path, first, second):
    graph = Graph()
    x = conv(graph, graph.input((1, 8, 8, 32), "int8", Quantization(1 / 128)), first, 1, name=f"to{first}")
    real, bent = (graph.tensor(x.shape, "float32") for _ in range(2))
    again = graph.tensor(x.shape, "int8", x.quantization)
    for operator, given, made in (("DEQUANTIZE", x, real), ("SIN", real, bent), ("QUANTIZE", bent, again)):
        graph.operator(operator, [given], [made])
    (tmp_path / "two.tflite").write_bytes(graph.to_bytes([conv(graph, again, second, 1, name=f"to{second}")]))
    simulator = Simulator(tmp_path / "two.tflite", memory_mode="Sram_Only")
    result = simulator.estimate()
    assert len({(op.stream, op.offset) for op in result.ops if op.macs}) == 1
    found = padded_layers(simulator.program, result)
    odd = [result.layers[each.layer].name for each in found if "17 output channels take as long as 24" in each.reasons]
    assert odd == ["to17"]
