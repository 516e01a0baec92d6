import numpy as np
import pytest

import npusim
from npudriver.formats.c_array import read_array
from npusim.compiler.loading import load
from tests.driver.firmware import array
from tests.driver.samples import RAW, assert_matches, compiled, saved, small_model

FORMS = [
    "unsigned char m[] = {0x01, 0x80, 0xFF, 0x00};\nunsigned int m_len = 4;",
    'static const uint8_t m[4] __attribute__((aligned(16), section(".a[1];")))\r\n=\r\n{\r\n1,128,255,0,\r\n};',
    '__attribute__((section("x"), aligned(16))) const char m[] = {1, -128, -1, 0};',
    "namespace a { namespace b {\nstatic const uint8_t m[] MODEL_ATTRIBUTE =\n{1, // 7, 8};\n 128, /* 9, */ 255, 0};}}",
    "\ufeff/* \xa9 Jo's: a[] = {5}; */\n#include <x.h>\n#define N 4\nalignas(16) u8 m[N] {1U, 0200, 255u, 0};",
    "[[gnu::aligned(16)]] constexpr std::array<std::uint8_t, 4> m = {{0b1, uint8_t(128), 255, 0}};",
    r"char m[] = {'\x01', (char)0x80, static_cast<char>(0xff), '\0'};",
    r'const char m[] = "\x01\200"' + "\n" + r'"\xff\0";',
    "int8_t m[1][2][2] = {{{1, -128}, {-1, 0}}};",
    "alignas(double) uint8_t m[4] = {1, 128, 255};",
    "char\xa0m[]\xa0=\xa0{1,\xa0128, 255, 0};",
    "const uint32_t m[] = {0x00ff8001UL};",
    "#define NOTHING\nuint8_t m[] = { \\\n1, 128, \\\n255, 0}",
    "  0x01, 0x80,\n  0xff, 0x00\n",
]


@pytest.mark.parametrize("text", FORMS)
def test_each_form_gives_the_same_bytes(text):
    assert read_array(text.encode()).to_bytes() == b"\x01\x80\xff\x00"


def test_floats_keep_their_values():
    assert read_array(b"float x[] = {1.5f, -2, 1e-1};").to_bytes() == np.float32([1.5, -2, 0.1]).tobytes()


@pytest.mark.parametrize("options", [None, (), RAW], ids=["source", "compiled", "raw"])
def test_the_model_is_found_among_other_arrays(tmp_path, options):
    data = small_model() if options is None else compiled(small_model(), *options).output
    text = (
        'const char name[] = "http://x/*";\nconst char *labels[] = {"yes", "no;"};\n'
        f"{array('input', bytes(9999))}{array('network', data)}int8_t expected[1][2] = {{{{LOW, 3}}}};\n"
    )
    assert_matches(npusim.Simulator(saved(tmp_path, text.encode())), small_model())


def test_one_of_two_models_is_chosen_by_name(tmp_path):
    models = {f"u{n}": compiled(small_model(), npu=f"ethos-u55-{n}").output for n in (64, 128)}
    path = saved(tmp_path, "".join(array(*each) for each in models.items()).encode())
    with pytest.raises(npusim.Error, match=r"2 models.*FILE:ARRAY"):
        load(path)
    assert load(f"{path}:u64").npu.name == "ethos-u55-64"


def test_a_bare_stream_is_read_from_words(tmp_path):
    simulator = npusim.Simulator(saved(tmp_path, b"uint32_t s[] = {0x0001010f, 0xffff0000};"), "ethos-u55-32")
    assert next(simulator.program.npu_nodes).payload.stream == bytes.fromhex("0f010100 0000ffff")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("char m[] = {0x1c, 0x00, 0x", "no closing brace; is the file truncated"),
        ('char m[] = "\\x1c\\x00', "no closing quote"),
        ("char m[] = {1, 2 3};", "'2 3', which is not a number"),
        ('char m[] = {\n#include "m.inc"\n};', "directives are not expanded"),
        ("char m[] = {Q7(1)};", "macros and directives"),
        ("char m[] = {1, 256};", "256, which does not fit"),
        ("char m[1] = {1, 2};", "holds 2 values and declares 1"),
        ("char m[99999999999] = {1};", "past the limit"),
        ("char image[] = {200, 200, 200, 200};", r"none of its arrays \(image\)"),
    ],
)
def test_a_bad_array_is_named(tmp_path, text, cause):
    with pytest.raises(npusim.Error, match=cause):
        load(saved(tmp_path, text.encode()))
