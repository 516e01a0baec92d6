import numpy as np
import pytest
from ethosu.vela import api

import npusim


def feature_map(name, address):
    found = api.NpuFeatureMap()
    found.name, found.region, found.data_type = name, 1, api.NpuDataType.INT8
    found.shape, found.quantization = api.NpuShape3D(2, 2, 16), api.NpuQuantization(1.0, 0)
    found.tiles = api.NpuTileBox(2, 2, 2, [address, 0, 0, 0])
    return found


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-512"])
def test_names_and_values(npu):
    fetch = api.NpuDmaOperation(api.NpuAddressRange(0, 0, 64), api.NpuAddressRange(1, 0, 64))
    op = api.NpuElementWiseOperation(api.NpuElementWiseOp.ABS)
    op.ifm, op.ofm, op.block_config = feature_map("signed", 0), feature_map("magnitude", 64), api.NpuShape3D(2, 2, 16)
    fetch.name, op.name = "fetch", "rectify"
    values = np.arange(-32, 32, dtype=np.int8)
    program = npusim.from_vela_operations([fetch, op], npu, {0: values.tobytes()})
    layers = []
    result = npusim.Simulator(program).run([], on_layer=layers.append)
    assert [each.name for each in result.ops] == ["fetch", "rectify"]
    assert [(each.name, each.tensor) for each in layers] == [("rectify", "magnitude")]
    np.testing.assert_array_equal(layers[0].values.ravel(), abs(values))
    assert all(f'name="{name}"' in str(npusim.disasm(program)) for name in ("fetch", "rectify", "signed", "magnitude"))


@pytest.mark.parametrize(("npu", "cause"), [("u85-256", "does not support"), ("u55-128", "Vela refused")])
def test_refusals(npu, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.from_vela_operations([api.NpuConv2DOperation()], npu)
