"""An image or an argument that cannot be used gets a clear error, before anything runs."""

import random
import re
import struct
import subprocess
import sys

import pytest

from npusim import Error
from npusim.firmware.image import read_image
from tests.firmware.building import EXAMPLE

pytestmark = pytest.mark.slow


def refuses(finished, cause):
    assert (finished.status, finished.out) == (2, ""), finished
    assert re.search(cause, finished.err), finished.err


def moved(firmware, tmp_path, old, new):
    """An image whose linker script puts one of the memories elsewhere."""
    script = tmp_path / "moved.ld"
    script.write_text((EXAMPLE / "corstone300.ld").read_text().replace(old, new))
    return firmware("return 0;", script=script)


@pytest.mark.parametrize("kept", [3, 20, 60, 5000, -100, -1])
def test_a_truncated_image(kit, boot, tmp_path, kept):
    (tmp_path / "cut.elf").write_bytes(kit().example.read_bytes()[:kept])
    refuses(boot("cut.elf"), "cut.elf: .*(truncated|not an ELF file)")


def test_an_image_for_another_architecture(boot):
    if sys.platform == "linux":
        refuses(boot(sys.executable), "another architecture .*64-bit")


def test_an_object_file_a_hex_file_a_model_and_nothing(kit, boot, demo_model, tmp_path):
    subprocess.run(["arm-none-eabi-objcopy", "-O", "ihex", kit().example, tmp_path / "a.hex"], check=True)
    refuses(boot("a.hex"), "Intel HEX .* .elf or .axf")
    refuses(boot(kit().objects[0]), "an object file")
    refuses(boot(demo_model), "give a model to 'npusim run'")
    refuses(boot("absent.elf"), "cannot read absent.elf")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0x10000000", "0x11000000", "boots from 0x11000000, as the Corstone-310, 315 and 320 do.*the U85 included"),
        ("0x10000000", "0x08000000", "another platform.* no memory at 0x08000000"),
        ("0x10000000", "0x10010000", "no vector table"),
        ("0x30000000, LENGTH = 512K", "0x30000000, LENGTH = 1M", "a stack at 0x30100000"),
    ],
)
def test_an_image_for_another_platform(firmware, boot, tmp_path, old, new, cause):
    refuses(boot(moved(firmware, tmp_path, old, new)), cause)


def test_firmware_that_looks_for_a_later_corstones_npu(firmware, boot):
    refuses(boot(firmware("return REGISTER(0x50004028);")), "at 0x50004000, in 'main'.* Corstone-310, 315 or 320")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--data four@0x10000100", "four, at 0x10000100 to 0x10000104, overlaps the image's section '.text'"),
        ("--data four@0x100", "overlaps the image's section '.text'"),
        ("--data four@0x6FFFFFFE", "overlaps the image's section '.model'"),
        ("--data four@0x30000000", "overlaps the image's section '.data'"),
        ("--data four@0x90000000 --data four@0x90000003", "overlaps four"),
        ("--data four@0x0A000000", "no memory at 0x0a000000"),
        ("--data four@0x313FFFFE", "run 2 past the end of the SRAM"),
        ("--data four", "not FILE@ADDRESS"),
        ("--data four@9000000O", "not an address"),
        ("--data five@0x90000000", "cannot read five"),
        ("--dump out@0x90000000", "not FILE@ADDRESS,SIZE"),
        ("--dump out@0x90000000,lots", "not a size"),
        ("--dump out@0xDFFFFFFF,2", "past the end of the DDR"),
        ("--data four@0x90000000 --dump four@0x90000000,4", "one of the files that this run reads"),
        ("--dump .@0x90000000,4", "it is a folder"),
        ("--dump four/out@0x90000000,4", "cannot write four/out"),
        ("--timeout 0", "not a time limit"),
        ("--timeout nan", "not a time limit"),
        ("--expect-output (", "not a regular expression"),
        ("--npu u55-100", "unknown NPU"),
        ("--set ext.latency=3", "unknown setting"),
        ("--source four", "not a source model|not a model"),
        ("--semihosting-folder absent", "does not exist"),
    ],
)
def test_bad_options(kit, npusim, tmp_path, options, cause):
    (tmp_path / "four").write_bytes(b"1234")
    refuses(npusim("boot", kit().example, *options.split()), cause)


def test_models_for_several_npus_need_a_choice(kit, boot):
    other = f"{kit('u65-256').model}@0x90000000"
    refuses(boot(kit().example, "--data", other), "different NPUs .ethos-u55-128, ethos-u65-256.; name one with --npu")
    assert boot(kit().example, "--data", other, "--npu", "u55-128").status == 0


def test_without_qemu_it_says_how_to_install_it(kit, boot, monkeypatch):
    image = kit().example
    monkeypatch.setenv("PATH", "")
    refuses(boot(image), "apt-get install qemu-system-arm")


def test_a_qemu_that_will_not_start_is_quoted(kit, boot, monkeypatch, tmp_path):
    image, old = kit().example, tmp_path / "qemu-system-arm"
    old.write_text("#!/bin/sh\necho 'unsupported machine type' >&2\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    refuses(boot(image), "unsupported machine type.*7.2 or newer")


def test_damage_to_an_images_tables_is_read_or_refused(kit, tmp_path):
    whole, choices, outcomes = kit().example.read_bytes(), random.Random(14), set()
    (sections,) = struct.unpack_from("<I", whole, 32)
    for _ in range(150):
        data = bytearray(whole)
        for _ in range(4):
            data[choices.choice([*range(4, 200), *range(sections, len(whole))])] = choices.choice([0, 1, 0x7F, 0xFF])
        (tmp_path / "damaged.elf").write_bytes(data)
        try:
            outcomes.add(type(read_image(tmp_path / "damaged.elf")).__name__)
        except Error:
            outcomes.add("refused")
    assert outcomes == {"Image", "refused"}
