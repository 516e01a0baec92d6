"""Damaged firmware: images, ELF files, libraries, records and generated source."""

import pytest

from npudriver.npus import DEFAULT_NPU
from npusim.compiler.loading import load, model_in
from tests.driver.firmware import elf, eon, flash, intel_hex, library
from tests.driver.formats import test_c_source, test_image
from tests.driver.samples import payload, saved
from tests.fuzz.damage import by_byte, by_word

WORDS = (*"{}[];=()#,:", "\n#if X\n", "\n#else\n", "\n#endif\n", "\n#if 0\n", "/*", "1e99", "OP_NEW", "INCBIN(", "é")


def small_elf():
    """Its payload is short, so that most damage meets the tables."""
    return elf({"_ZN1a1bE": bytes.fromhex("434f5031 02000200 0f010100 0000ffff"), "table": bytes(8)})


BINARY = {
    "ELF": small_elf,
    "ELF with a bare stream": lambda: elf({"stream": payload().stream}, 64, 0x1000),
    "library": lambda: library({"a.o": small_elf(), "b.o": small_elf()}),
    **{kind: lambda kind=kind: b"\xff" * 8 + test_image.MODELS[kind]() for kind in test_image.MODELS},
}
TEXT = {
    "variants": lambda: test_c_source.filled(
        test_c_source.VARIANTS["nested, in a guard"], *[bytes.fromhex("0f010100 0000ffff")] * 2
    ).decode(),
    "INCBIN": lambda: '#define FILE "a.bin"\nINCBIN(net, FILE);\nother: .incbin "a.bin", 0, 99999\n',
    "Intel HEX": lambda: intel_hex(payload().to_bytes(), 0x10000).decode(),
    "EON": lambda: eon(test_c_source.with_every_option()),
}


@pytest.mark.parametrize("container", BINARY)
def test_damaged_bytes(fuzz, container, tmp_path):
    data = BINARY[container]()
    fuzz(60, lambda rng: [lambda: model_in(saved(tmp_path, by_byte(rng, data)))])


@pytest.mark.parametrize("container", TEXT)
def test_damaged_text(fuzz, container, tmp_path):
    saved(tmp_path, flash(payload().to_bytes()), "a.bin")
    text = TEXT[container]()
    read = model_in if container == "EON" else lambda path: load(path, DEFAULT_NPU)  # or it would only test Vela
    fuzz(60, lambda rng: [lambda: read(saved(tmp_path, by_word(rng, text, WORDS).encode()))])
