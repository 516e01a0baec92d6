"""Which port each kind of memory lies behind. A command stream never says."""

from npudriver.program import Role

# Every memory mode that Vela accepts has one of these layouts. The command stream lies with the constants.
LAYOUTS: dict[str, dict[Role, str]] = {
    "Sram_Only": {"constants": "sram", "arena": "sram", "fast": "sram"},
    "Shared_Sram": {"constants": "ext", "arena": "sram", "fast": "sram"},
    "Dedicated_Sram": {"constants": "ext", "arena": "ext", "fast": "sram"},
}
