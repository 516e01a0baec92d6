import numpy as np
import pytest

import npusim
from npudriver.formats.bundle import write_bundle
from tests.models import BY_ID, whole
from tests.oracle import reference

CASCADE = BY_ID["cascade"]


@pytest.mark.parametrize(
    ("npu", "core"), [("u55-128", ()), ("u65-256", ("--debug-force-legacy-core",)), ("u85-256", ())]
)
def test_stripes_in_rolling_buffers_are_joined(tmp_path, npu, core):
    model, inputs = CASCADE.build(), CASCADE.inputs()
    (tmp_path / "model.tflite").write_bytes(model)
    simulator = npusim.Simulator(
        tmp_path / "model.tflite", npu, memory_mode="Shared_Sram", vela_options=("--optimise", "Size", *core)
    )
    write_bundle(simulator.program, tmp_path / "out")
    expected = [reference(whole.showing(model, operator), inputs)[-1] for operator in range(5)]
    for each in (simulator, npusim.Simulator(tmp_path / "out")):
        layers, operations = [], []
        result = each.run(inputs, on_layer=layers.append, on_operation=operations.append)
        assert sum(operation.output is not None for operation in operations) > 4 * len(expected)
        assert [(op.name, op.kind, op.offset) for op in operations] == [(o.name, o.kind, o.offset) for o in result.ops]
        assert result.cycles == each.run(inputs).cycles
        for layer, values in zip(layers, expected, strict=True):
            np.testing.assert_array_equal(layer.values, values, strict=True)
