"""Writes a model as C source, for firmware to link."""

import re

from npudriver.isa.registers import ALIGNMENT

_BYTES_A_LINE = 16


def c_name(text: str) -> str:
    """An identifier, whatever the text."""
    return re.sub(r"^(?=\d)|^$|\W", "_", text, flags=re.ASCII)


def model_as_c(name: str, model: bytes, arena_bytes: int) -> str:
    """It defines NAME, NAME_len and NAME_arena_size, and compiles as C and as C++."""
    name = c_name(name)
    lines = (model[start : start + _BYTES_A_LINE] for start in range(0, len(model), _BYTES_A_LINE))
    values = "".join(f"    {' '.join(f'0x{byte:02x},' for byte in line)}\n" for line in lines)
    return (
        "/* Copy these three declarations to where the model is used. */\n"
        f"extern const unsigned char {name}[];\n"
        f"extern const unsigned int {name}_len;\n"
        f"extern const unsigned int {name}_arena_size;\n"
        "\n"
        f"const unsigned int {name}_len = {len(model)};\n"
        f"const unsigned int {name}_arena_size = {arena_bytes};\n"
        "\n"
        f"__attribute__((aligned({ALIGNMENT}))) const unsigned char {name}[] = {{\n{values}}};\n"
    )
