"""The registers that the host reads and writes."""

from dataclasses import dataclass

from npudriver.isa.fields import Field, Layout, choice, flag

REGIONS = 8
ALIGNMENT = 16  # bytes; of the stream, of each base pointer, and of weights and bricks
BURST_BYTES = (64, 128, 256)  # by the value of a max_beats field


@dataclass(frozen=True, eq=False)
class Register(Layout):
    offset: int


def _register(offset: int, name: str, *fields: Field) -> Register:
    return Register(name, fields or (Field("value", 0, 32),), offset)


ID = _register(
    0x000,
    "ID",
    Field("version_status", 0, 4),
    Field("version_minor", 4, 4),
    Field("version_major", 8, 4),
    Field("product_major", 12, 4),
    Field("arch_patch", 16, 4),
    Field("arch_minor", 20, 8),
    Field("arch_major", 28, 4),
)
STATUS = _register(
    0x004,
    "STATUS",
    flag("running", 0),
    flag("irq_raised", 1),
    flag("bus_abort", 2),
    flag("resetting", 3),
    flag("parse_error", 4),
    flag("end_of_stream", 5),
    flag("pmu_irq", 6),
    flag("weight_fault", 7),
    flag("ecc_fault", 8),
    flag("branch_fault", 9),
    flag("faulting_port", 11),
    Field("faulting_channel", 12, 4),
    Field("irq_history", 16, 16),
)
FAULTS = {
    "bus_abort": "a bus abort",
    "parse_error": "a command parse error",
    "weight_fault": "a weight decoder fault",
    "ecc_fault": "an ECC fault",
    "branch_fault": "a branch fault",
}
CMD = _register(
    0x008,
    "CMD",
    flag("run", 0),
    flag("clear_irq", 1),
    flag("clock_gating", 2),
    flag("power_gating", 3),
    flag("stop", 4),
    Field("clear_irq_history", 16, 16),
)
_LEVELS = (flag("privileged", 0), flag("non_secure", 1))
RESET = _register(0x00C, "RESET", *_LEVELS)
QBASE = _register(0x010, "QBASE")  # the high word follows, as for BASEP and PMCCNTR
QREAD = _register(0x018, "QREAD")
QCONFIG = _register(0x01C, "QCONFIG", Field("route", 0, 2))
QSIZE = _register(0x020, "QSIZE")
PROT = _register(0x024, "PROT", *_LEVELS)
CONFIG = _register(
    0x028,
    "CONFIG",
    Field("macs_log2", 0, 4),
    Field("stream_version", 4, 4),
    Field("shram_kib", 8, 8),  # U55 and U65; the U85 has the next three there
    Field("sram_ports_log2", 8, 2),
    Field("ext_ports_log2", 10, 1),
    Field("decoders_log2", 12, 2),
    flag("custom_dma", 27),
    Field("product", 28, 4),
)
LOCK = _register(0x02C, "LOCK")  # U55 and U65: a word for drivers to share, which the NPU ignores
POWER_CTRL = _register(0x038, "POWER_CTRL", Field("mac_ramp_cycles", 0, 6))  # U85
REVISION = _register(0xFC0, "REVISION")
REGIONCFG = _register(0x03C, "REGIONCFG", *(Field(f"region{n}", 2 * n, 2) for n in range(REGIONS)))
BASEP = tuple(_register(0x080 + 8 * n, f"BASEP{n}") for n in range(REGIONS))

# A route, in QCONFIG and REGIONCFG, picks one of four AXI_LIMIT (U55, U65) or MEM_ATTR (U85) registers.
ROUTE_PORTS = ("sram", "sram", "ext", "ext")  # wired so on the U55 and U65, programmed so on the U85
AXI_LIMIT = tuple(
    _register(
        0x040 + 4 * n,
        f"AXI_LIMIT{n}",
        Field("max_beats", 0, 2),
        Field("memory_type", 4, 4),
        Field("reads_m1", 16, 6),
        Field("writes_m1", 24, 5),
    )
    for n in range(4)
)
MEM_ATTR = tuple(
    _register(
        0x040 + 4 * n,
        f"MEM_ATTR{n}",
        Field("domain", 0, 2),
        choice("port", 2, 1, "sram", "ext"),
        Field("memory_type", 4, 4),
    )
    for n in range(4)
)
_PORT_LIMITS = (Field("reads_m1", 0, 6), Field("writes_m1", 8, 5), Field("max_beats", 16, 2))
AXI_PORT = {"sram": _register(0x050, "AXI_SRAM", *_PORT_LIMITS), "ext": _register(0x054, "AXI_EXT", *_PORT_LIMITS)}
