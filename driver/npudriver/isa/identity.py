"""Which NPU a CONFIG word describes."""

from npudriver.errors import Error
from npudriver.isa.registers import CONFIG
from npudriver.npus import NPUS, Npu


def npu_with_config(config_word: int) -> Npu:
    config = CONFIG.unpack(config_word)
    for npu in NPUS.values():
        if (npu.family.product, npu.macs) == (config["product"], 1 << config["macs_log2"]):
            return npu
    raise Error(f"the configuration word {config_word:#010x} describes no known Ethos-U")
