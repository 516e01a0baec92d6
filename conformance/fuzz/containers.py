"""Cases for the files in which a model is found: firmware, images of flash and source code."""

import struct

from npudriver.formats import tosa
from npudriver.formats.found import TFLITE
from npudriver.formats.tflite import TfliteModel
from npudriver.npus import DEFAULT_NPU
from npusim.compiler.loading import load, model_in
from npusim.firmware.image import read_image
from npusim.firmware.models import Models
from tests.driver.firmware import VECTORS, array, elf, eon, intel_hex, library, s_records
from tests.driver.formats import test_c_source, test_image
from tests.driver.samples import compiled, payload, saved, small_model
from tests.fuzz.damage import by_binary, by_byte, by_command, by_field, by_text, few
from tests.fuzz.test_containers import WORDS, small_elf
from tests.fuzz.test_readers import C_WORDS

SHORT_STREAM = bytes.fromhex("00400000 00000000 05000000 0000ffff")  # an address, a pool and a stop
SHORT_PAYLOAD = b"COP1" + bytes.fromhex("02000400") + SHORT_STREAM
ERASED = b"\xff" * 64
DIRECTIVES = ("#if X", "#ifndef Y", "#elif Z == 2", "#else", "#endif", "#if 0", "#error no", "};", "/*", "\\")


def read_model(path):
    """As a user's command does, but a source model is only read, since compiling it would test Vela."""
    data = model_in(path)
    if data[4:8] == tosa.IDENTIFIER:
        tosa.TosaModel(data)
    elif data[4:8] == TFLITE:
        TfliteModel(data).program(None)
    else:
        load(data, DEFAULT_NPU)


def _of_files(folder, damaged, choices=("",)):
    """`damaged(rng)` gives a file's bytes, and one of `choices` follows its name."""

    def make(rng):
        path = f"{saved(folder, damaged(rng))}{rng.choice(choices)}"
        return lambda: read_model(path)

    return make


def elf_files(folder):
    seeds = [small_elf(), elf({"stream": SHORT_STREAM}, 64, 0x1000), elf({"a": SHORT_PAYLOAD}, stripped=True)]
    return _of_files(folder, lambda rng: by_binary(rng, rng.choice(seeds)), ("", "", "", ":0", ":a::b"))


def libraries(folder):
    """Their headers are text, and a long name stands in a table of its own or before the member's data."""
    member = small_elf()
    usual = library({"a.o": member, "notes.txt": b"abc"})
    gnu = library({"/": b"a_very_long_name_for_a_member.o/\n", "LONG": member}).replace(b"LONG/", b"/0   ")
    bsd = library({"LONG": b"a_long_name.o\0\0\0" + member}).replace(b"LONG/", b"#1/16")

    def damaged(rng):
        data = rng.choice((usual, gnu, bsd))
        if rng.random() < 0.3:
            return by_binary(rng, data)
        start = data.index(b"\x7fELF")
        headers = by_text(rng, data[8:start].decode(), ("/", "//", "#1/", "/0", "`", "__.SYMDEF"))
        return data[:8] + headers.ljust(start - 8)[: start - 8] + data[start:]

    return _of_files(folder, damaged, ("", ":a::b", ":a::b"))


def flash_images(folder):
    kinds = ("compiled", "variable", "tosa", "COP1", "COP2", "pte, segments", "pte, bundled", "pte, blocks alone")
    models = [*(test_image.MODELS[kind]() for kind in kinds), SHORT_PAYLOAD]

    def damaged(rng):
        neighbour = rng.choice((b"", b"", b"", SHORT_PAYLOAD, b"\xff" * 512))
        return VECTORS + by_binary(rng, rng.choice(models)) + neighbour + ERASED

    return _of_files(folder, damaged, ("", "", "", ":0", ":0x40"))


def bare_streams(folder):
    stream = payload().stream

    def damaged(rng):
        before, after = (rng.choice((b"", b"", bytes(8), ERASED)) for _ in range(2))
        seed = stream if rng.random() < 0.2 else SHORT_STREAM
        return before + (by_command(rng, seed * 2, DEFAULT_NPU) if rng.random() < 0.3 else by_binary(rng, seed)) + after

    return _of_files(folder, damaged)


def _with_changed_record(rng, line):
    """Its checksum is right, and most often its length too."""
    is_intel = line.startswith(":")
    start = ":" if is_intel else rng.choice((line[:2], line[:2], f"S{rng.randrange(10)}"))
    fields = bytearray(by_byte(rng, bytes.fromhex(line[len(start) : -2])) or b"\0")
    if is_intel and len(fields) > 3 and rng.random() < 0.3:
        fields[3] = rng.randrange(7)  # its type
    if rng.random() < 0.9:
        fields[0] = (len(fields) - 4 if is_intel else len(fields)) % 256
    checksum = -sum(fields) if is_intel else ~sum(fields)
    return f"{start}{fields.hex().upper()}{checksum % 256:02X}"


def hex_records(folder):
    data = VECTORS[:16] + SHORT_PAYLOAD + ERASED[:24]
    seeds = [write(data, 0x1000_0000).decode() for write in (intel_hex, s_records)]

    def damaged(rng):
        text = rng.choice(seeds)
        if rng.random() < 0.3:
            return by_text(rng, text, (":", "S9", "\r"), (":00000001FF", ":020000021000EC", "S70500000000FA"))
        lines = text.split()
        for at in {rng.randrange(len(lines)) for _ in few(rng)}:
            lines[at] = _with_changed_record(rng, lines[at])
        return "\n".join(lines).encode() + b"\n"

    return _of_files(folder, damaged)


def c_sources(folder):
    other = SHORT_PAYLOAD.replace(b"\x05", b"\x06")
    seeds = [test_c_source.filled(text, SHORT_PAYLOAD, other).decode() for text in test_c_source.VARIANTS.values()]
    escaped = "".join(f"\\x{byte:02x}" for byte in SHORT_PAYLOAD)
    seeds += [f'float scales[2][1] = {{1.5f, 2}};\nconst char m[24] = "{escaped}";\n', array("m", SHORT_STREAM)] * 2

    def damaged(rng):
        return by_text(rng, rng.choice(seeds), (*WORDS, *C_WORDS), DIRECTIVES)

    return _of_files(folder, damaged, ("", ":0", ":0", ":0", ":0", ":m"))


def included_files(folder):
    saved(folder, SHORT_PAYLOAD, "a.bin")
    saved(folder, b"abc" + SHORT_PAYLOAD, "b.bin")
    seeds = (
        '#define FILE "a.bin"\nINCBIN(net, FILE);\n',
        '.global net\nnet:\n  .incbin "b.bin", 0x3, 24\n@ .incbin "old.bin"\n',
        '__asm__(".balign 16\\nnet:\\n" ".incbin \\"a.bin\\"\\n");\n',
        'const uint8_t net[] = {\n#embed "a.bin"\n};\n',
        '#if U55\nIMPORT_BIN(".rodata", "a" ".bin", net);\n#else\nnet\n  INCBIN b.bin\n#endif\n',
    )
    return _of_files(folder, lambda rng: by_text(rng, rng.choice(seeds), WORDS, DIRECTIVES))


def eon_sources(folder):
    seeds = [eon(small_model()), eon(small_model(), is_old=True), eon(compiled(small_model()).output, is_old=True)]
    words = (*WORDS, "kTfLiteString", "kTfLiteFloat32", "OP_ETHOSU", "OP_SOFTMAX", "TfLitePoolParams", "nullptr")
    return _of_files(folder, lambda rng: by_text(rng, rng.choice(seeds), words, DIRECTIVES))


def _executable():
    """The least that `npusim boot` takes: one segment in the ITCM, with a vector table, a model and its symbol."""
    address, contents = 0x1000_0000, struct.pack("<II", 0x3008_0000, 0x1000_0009) + SHORT_PAYLOAD
    data = bytearray(elf({"_ZN3kws5modelE": contents}, address=address))
    start = data.index(contents)
    data += bytes(-len(data) % 4)
    struct.pack_into("<I", data, 28, len(data))  # where the table of segments lies
    struct.pack_into("<HH", data, 42, 32, 1)  # the size of its entries, and their number
    return bytes(data) + struct.pack("<8I", 1, start, address, address, len(contents), len(contents), 5, 4)


def boot_images(folder):
    seed = _executable()

    def read(path):
        image = read_image(path)
        for sighting in Models(image, ()).sightings:
            assert image.symbols.data_text(sighting.address).startswith(f"{sighting.address:#010x}")

    def make(rng):
        path = saved(folder, by_field(rng, seed) if rng.random() < 0.8 else by_byte(rng, seed))
        return lambda: read(path)

    return make
