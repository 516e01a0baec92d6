import pytest

from npudriver.isa.identity import npu_with_config
from npudriver.isa.registers import CONFIG
from npudriver.npus import NPUS


@pytest.mark.parametrize("npu", NPUS.values(), ids=NPUS)
def test_each_npu_is_what_its_config_word_says(npu):
    assert npu_with_config(npu.config_word) is npu
    if npu.is_u85:
        config = CONFIG.unpack(npu.config_word)
        said = [1 << config[f"{part}_log2"] for part in ("decoders", "sram_ports", "ext_ports")]
        assert [npu.decoders, npu.ports("sram"), npu.ports("ext")] == said
