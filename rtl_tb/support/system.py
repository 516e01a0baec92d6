"""The system that gives the model this core's constants and the memories of its benches."""

from npudriver.npus import npu_named
from npusim.boards.toml_system import preset

RTL_CORE = preset("rtl-core", npu_named("u55-32"))
