"""The eleven Ethos-U configurations, as a compiler and a driver know them."""

from dataclasses import dataclass, field

from npudriver.errors import choose


@dataclass(frozen=True)
class Family:
    name: str
    product: int  # CONFIG.product
    id_word: int
    bus_bytes: int
    address_bits: int
    kernels_in_flight: int
    dmas_in_flight: int
    ext_writable: bool
    default_memory_mode: str


U55 = Family("u55", 0, 0x10104201, 8, 32, 2, 1, False, "Shared_Sram")
U65 = Family("u65", 1, 0x10066001, 16, 40, 2, 2, True, "Dedicated_Sram")
U85 = Family("u85", 2, 0x20007001, 16, 40, 2, 4, True, "Dedicated_Sram")

BANK_BYTES = 1024
TABLE_BYTES = 2048


@dataclass(frozen=True)
class Npu:
    family: Family
    macs: int
    config_word: int
    microblock: tuple[int, int, int] | None = None  # OFM height, width, depth; the U85 takes it from ACC_FORMAT
    banks: int = 0  # of shared RAM, in each core
    cores: int = 1
    # These repeat what the CONFIG word says.
    decoders: int = field(default=1, repr=False)  # standard weight decoders
    sram_ports: int = field(default=1, repr=False)
    ext_ports: int = field(default=1, repr=False)

    @property
    def name(self) -> str:
        return f"ethos-{self.family.name}-{self.macs}"

    @property
    def is_u85(self) -> bool:
        return self.family.name == U85.name

    def ports(self, kind: str) -> int:
        """How many AXI ports there are of a kind, 'sram' or 'ext'."""
        return self.sram_ports if kind == "sram" else self.ext_ports

    @property
    def internal_bytes(self) -> int:
        """The RAM that DMA can reach inside the NPU. Its last 2 KiB hold the lookup tables."""
        return self.banks * BANK_BYTES or TABLE_BYTES


NPUS = {
    npu.name: npu
    for npu in (
        Npu(U55, 32, 0x00001005, (1, 1, 4), banks=16),
        Npu(U55, 64, 0x00001006, (1, 1, 8), banks=16),
        Npu(U55, 128, 0x00001807, (1, 2, 8), banks=24),
        Npu(U55, 256, 0x00003008, (2, 2, 8), banks=48),
        Npu(U65, 256, 0x10003008, (2, 2, 8), banks=48),
        Npu(U65, 512, 0x10006009, (2, 2, 8), banks=48, cores=2, decoders=2),
        Npu(U85, 128, 0x20000117, sram_ports=2),
        Npu(U85, 256, 0x20000118, sram_ports=2),
        Npu(U85, 512, 0x20001119, decoders=2, sram_ports=2),
        Npu(U85, 1024, 0x2000251A, decoders=4, sram_ports=2, ext_ports=2),
        Npu(U85, 2048, 0x2000261B, decoders=4, sram_ports=4, ext_ports=2),
    )
}
DEFAULT_NPU = NPUS["ethos-u55-128"]


def default_npu_for(section: str) -> Npu:
    """The name of a section of Vela's configuration, such as Ethos_U65_High_End, may tell its family."""
    family = next((name for name in ("u65", "u85") if section.lower().startswith(f"ethos_{name}")), None)
    return NPUS[f"ethos-{family}-256"] if family else DEFAULT_NPU


def npu_named(name: str) -> Npu:
    """Takes 'ethos-u55-128' or 'u55-128'."""
    return NPUS[choose(f"ethos-{name}" if name.lower().startswith("u") else name, NPUS, "NPU")]
