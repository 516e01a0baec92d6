"""Writes a model as C source, for firmware to link."""

import re

from npudriver.isa.registers import ALIGNMENT

_BYTES_A_LINE = 16
_UNSAFE = re.compile(r"[^\w !#$%&'()+,\-./:;<=>@\[\]^`{|}~]", re.ASCII)  # among others * ? \ and "


def c_name(text: str) -> str:
    """An identifier, whatever the text."""
    return re.sub(r"^(?=\d)|^$|\W", "_", text, flags=re.ASCII)


def public_name(text: str) -> str:
    """An identifier that C and C++ do not reserve, and that tells names in other scripts apart."""
    spelled = "".join(character if character.isascii() else f"u{ord(character):04x}" for character in text)
    name = "_".join(re.findall(r"[A-Za-z\d]+", spelled))
    return name if name[:1].isalpha() else f"model_{name}"


def c_text(text: str) -> str:
    """The text's bytes as they can stand in a string, or in a comment without ending it."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in match[0].encode(errors="surrogateescape"))

    return _UNSAFE.sub(escaped, text)


def section_macro(name: str) -> str:
    return f"{name.upper()}_SECTION"


def array_as_c(name: str, model: bytes) -> str:
    """It defines the array that NAME.h declares, and compiles as C and as C++."""
    return (
        f'#include "{name}.h"\n'
        "\n"
        f"#ifdef {section_macro(name)}\n"
        f"__attribute__((section({section_macro(name)})))\n"
        "#endif\n"
        f"{_definition(name, model)}"
    )


def model_as_c(name: str, model: bytes, arena_bytes: int) -> str:
    """It defines NAME, NAME_len and NAME_arena_size, and compiles as C and as C++."""
    name = c_name(name)
    return (
        "/* Copy these three declarations to where the model is used. */\n"
        f"extern const unsigned char {name}[];\n"
        f"extern const unsigned int {name}_len;\n"
        f"extern const unsigned int {name}_arena_size;\n"
        "\n"
        f"const unsigned int {name}_len = {len(model)};\n"
        f"const unsigned int {name}_arena_size = {arena_bytes};\n"
        "\n"
        f"{_definition(name, model)}"
    )


def _definition(name: str, model: bytes) -> str:
    lines = (model[start : start + _BYTES_A_LINE] for start in range(0, len(model), _BYTES_A_LINE))
    values = "".join(f"    0x{line.hex(' ').replace(' ', ', 0x')},\n" for line in lines)
    return f"__attribute__((aligned({ALIGNMENT}))) const unsigned char {name}[] = {{\n{values}}};\n"
