"""#if variants, included files and Edge Impulse's generated C++."""

import re

import pytest

import npusim
from npudriver.formats.c_array import read_array
from npudriver.npus import npu_named
from npusim.compiler.loading import load, model_in
from npusim.demo.layers import add, conv, depthwise, fully_connected, pool, softmax
from tests.driver.firmware import array, eon, values
from tests.driver.samples import assert_matches, compiled, payload, saved, small_model
from tests.models.case import CaseGraph
from tests.oracle import assert_equal, reference

NPUS = ("ethos-u55-128", "ethos-u85-256")
# A and B stand for two models' values.
VARIANTS = {
    "around": "#if defined(U55)\nchar m[] = {A};\n#else\nchar m[] = {B};\n#endif\n",
    "inside": "char m[] = {\n#ifdef U55\nA\n#else\nB\n#endif\n};\n",
    "two names": "#if MACS == 128\nchar a[] = {A};\n#elif MACS == 256\nchar b[] = {B};\n#else\n#error no\n#endif",
    "separate lines": "char m[] = {\n#if U55\nA\n#endif\n  # if U85\nB\n#endif\n};\n",
    "opposites": "char m[] = {\n#ifdef U55\nA\n#endif\n#if !defined (U55)\nB\n#endif\n};\n",
    "shared end": "#ifndef U85 // old\nchar m[] = {A\n#else /* new */\nchar m[] = {B\n#endif\n};",
    "shared start": "char m[] = {\n#if U55\nA};\n#else\nB};\n#endif\n",
    "nested, in a guard": "#ifndef H\n#define H\nchar m[] = {\n#if X\n#if Y\nA\n#else\nB\n#endif\n#endif\n};\n#endif",
    "a guard in each": "#if X\n#ifndef H\n#define H\nchar m[] = {A};\n#endif\n#else\nchar m[] = {B};\n#endif",
    "an error inside": 'char m[] = {\n#if U55\nA\n#elif U85\nB\n#else\n#error "no"\n#endif\n};\n',
    "a dead branch": "char m[] = {\n#if 0\n1, 2\n#elif U55\nA\n#else\nB\n#endif\n};\n",
    "attributes": "#if GCC\nSECTION\n#else\n#pragma x\n#endif\nchar m[] = {\n#if U55\nA\n#else\nB\n#endif\n};\n",
}


def models():
    return [compiled(small_model(), npu=npu).output for npu in NPUS]


def filled(text, first, second):
    return re.sub(r"\b[AB]\b", lambda match: values(first if match[0] == "A" else second), text).encode()


@pytest.mark.parametrize("form", VARIANTS)
def test_the_npu_chooses_a_variant(tmp_path, form):
    path = saved(tmp_path, filled(VARIANTS[form], *models()))
    assert [model_in(f"{path}:{number}") for number in (0, 1)] == models()
    for npu in NPUS:
        program = load(path, npu_named(npu))
        assert program.npu.name == npu and "is the one for this NPU" in program.assumptions[0]
    with pytest.raises(npusim.Error, match=r"2 models.*--npu.*under #.*u55-128.*under #.*u85-256"):
        load(path)
    with pytest.raises(npusim.Error, match="none is for ethos-u65-256"):
        load(path, npu_named("u65-256"))


def test_variants_that_share_their_first_bytes(tmp_path):
    first, second = (compiled(small_model(), npu=npu).output for npu in ("ethos-u55-128", "ethos-u55-256"))
    assert first[:8] == second[:8]
    text = VARIANTS["inside"].replace("{", "{" + values(first[:8]))
    assert model_in(f"{saved(tmp_path, filled(text, first[8:], second[8:]))}:1") == second


def test_a_source_model_gives_way_only_as_a_variant(tmp_path):
    built, npu = models()[0], npu_named(NPUS[0])
    assert not load(saved(tmp_path, filled(VARIANTS["around"], built, small_model())), npu).source
    assert load(saved(tmp_path, filled(VARIANTS["around"], built, small_model())), npu_named(NPUS[1])).source
    text = f"#ifndef H\n#define H\n{array('built', built)}{array('source', small_model())}#endif\n"
    with pytest.raises(npusim.Error, match=r"2 models.*'source'.*source \.tflite"):
        load(saved(tmp_path, text.encode()), npu)


@pytest.mark.parametrize("form", ["inside", "separate lines"])
def test_streams_are_not_joined_and_the_npu_cannot_choose_one(tmp_path, form):
    first, second = payload().stream, bytes.fromhex("0f010100 0000ffff")
    path = saved(tmp_path, filled(VARIANTS[form], first, second))
    with pytest.raises(npusim.Error, match="2 models"):
        load(path, npu_named(NPUS[0]))
    assert model_in(f"{path}:1") == second


def test_a_branch_that_is_never_compiled_is_no_variant(tmp_path):
    first, second = models()
    assert model_in(saved(tmp_path, filled(VARIANTS["around"].replace("defined(U55)", "0"), first, second))) == second


@pytest.mark.parametrize("other", ['#if U55\nchar m[] = {\n#include "m.inc"\n};\n#endif', "char n[] = {START"])
def test_an_unreadable_model_is_not_passed_over(tmp_path, other):
    text = array("m", models()[0]) + other.replace("START", values(models()[1][:99]))
    with pytest.raises(npusim.Error, match=r"2 models.*\[1\] .* unusable"):
        load(saved(tmp_path, text.encode()))


def test_an_included_variant_is_not_passed_over(tmp_path):
    text = VARIANTS["inside"].replace("\nA", '\n#include "m.inc"')
    with pytest.raises(npusim.Error, match=r"2 models.*\[0\] .* unusable"):
        load(saved(tmp_path, filled(text, b"", models()[1])))


def test_an_input_with_variants_is_refused():
    with pytest.raises(npusim.Error, match=r"2 variants \(#ifdef U55; #else of #ifdef U55\)"):
        read_array(filled(VARIANTS["inside"], b"1", b"2"))


@pytest.mark.parametrize(
    "text",
    [
        'INCBIN(net, "nets/a.tflite");',
        '#define INCBIN(NAME, FILE) other(NAME, FILE)\nINCBIN (uint8_t, net,\n  "nets/" "a.tflite");',
        '#define NET_FILE "../nets/a.tflite"\nINCBIN(net, NET_FILE);',
        '#define NETS "nets/"\nINCBIN(net, NETS "a.tflite");',
        'INCBIN(net, "nets/a, copy (1).tflite");',
        'INCBIN(net, "nets/a.tflite");\nINCBIN(labels, "absent/labels.txt");',
        'IMPORT_BIN(".rodata", "nets/a.tflite", net);',
        '.global net\nnet:\n  .incbin "nets/a.tflite"\n@ .incbin "old.tflite"\n',
        'net: .INCBIN "nets/padded.bin", 0x3, 9999',
        r'__asm__(".balign 16\nnet:\n" ".incbin \"nets/a.tflite\"\n");',
        "net\n  INCBIN nets\\a.tflite\n",
        'const uint8_t net[] = {\n#embed "nets/a.tflite"\n};',
        r'INCBIN(net, "C:\\Users\\me\\beside.tflite");',
        '#if U55\nINCBIN(net, "nets/a.tflite");\n#else\nINCBIN(net, "nets/b.tflite");\n#endif',
    ],
)
def test_an_included_file_is_found(tmp_path, text):
    (tmp_path / "nets").mkdir(), (tmp_path / "src").mkdir()
    first, second = models()
    included = {"nets/a.tflite": first, "nets/b.tflite": second, "src/beside.tflite": first}
    for name, data in {**included, "nets/a, copy (1).tflite": first, "nets/padded.bin": b"abc" + first}.items():
        saved(tmp_path, data, name)
    simulator = npusim.Simulator(saved(tmp_path, text.encode(), "src/model.c"), NPUS[0])
    assert_matches(simulator, small_model())
    assert "the model is read from" in simulator.program.assumptions[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('INCBIN(net, "nets/absent.tflite");', 'includes "nets/absent.tflite", which was not found'),
        ("INCBIN(net, NET_FILE);", "the file that the macro NET_FILE names"),
        ('.incbin "pointer.tflite"', "Git LFS pointer"),
        ("#else\n", "#else with no #if"),
    ],
)
def test_the_cause_is_named(tmp_path, text, cause):
    saved(tmp_path, b"version https://git-lfs.github.com/spec/v1\n", "pointer.tflite")
    with pytest.raises(npusim.Error, match=cause):
        load(saved(tmp_path, text.encode()))


def with_every_option():
    """Heights and widths differ, so that fields which are swapped show."""
    graph = CaseGraph(2)
    x = conv(graph, graph.feed((1, 12, 9, 3)), 4, (3, 2), stride=(2, 1), activation="RELU6")
    x = add(graph, x, depthwise(graph, x, dilation=(1, 2), activation="RELU"))
    x = fully_connected(graph, pool(graph, x, "MAX", (2, 3), stride=(1, 2)), 6)
    return graph.to_bytes([softmax(graph, x, beta=0.5), x])


@pytest.mark.parametrize("is_old", [False, True])
def test_eon_of_a_source_model(tmp_path, is_old):
    model = with_every_option()
    rebuilt = model_in(saved(tmp_path, eon(model, is_old).encode()))
    simulator = npusim.Simulator(tmp_path / "model")
    inputs = simulator.random_inputs()
    assert_equal(reference(rebuilt, inputs, "tflm"), reference(model, inputs, "tflm"))
    assert_matches(simulator, model)


@pytest.mark.parametrize("is_old", [False, True])
def test_eon_with_a_variant_for_each_npu(tmp_path, is_old):
    first, second = (eon(model, is_old) for model in models())
    path = saved(tmp_path, f'#if U55\n{first}#elif U85\n{second}#else\n#error "choose"\n#endif'.encode())
    with pytest.raises(npusim.Error, match=r"2 models.*'tflite_learn_3' under #if U55"):
        load(path)
    for npu in NPUS:
        assert_matches(npusim.Simulator(path, npu), small_model())


def on_both_sides():
    graph = CaseGraph(3)
    x = conv(graph, graph.feed((1, 16, 16, 3)), 4)
    return graph.to_bytes([conv(graph, pool(graph, x, "AVERAGE", 9, stride=4, padding="SAME"), 4)])


def test_eon_with_an_operator_on_the_cpu(tmp_path):
    text = eon(compiled(on_both_sides()).output)
    assert "OP_ETHOSU, OP_AVERAGE_POOL_2D, OP_ETHOSU" in text
    assert_matches(npusim.Simulator(saved(tmp_path, text.encode())), on_both_sides())

    simulator = npusim.Simulator(saved(tmp_path, text.replace("TfLitePoolParams", "TfLiteNewParams").encode()))
    assert simulator.estimate().cycles > 0
    with pytest.raises(npusim.Error, match=r"AVERAGE_POOL_2D \(options not readable\)"):
        simulator.infer(simulator.random_inputs())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("TfLitePoolParams", "TfLiteNewParams"), "options of Edge Impulse's MAX_POOL_2D"),
        (lambda text: text.replace("index[] = {0,", "index[] = {0, 1,"), "several subgraphs"),
        (lambda text: text[: len(text) * 9 // 10], "truncated"),
    ],
)
def test_eon_that_cannot_be_read(tmp_path, change, cause):
    with pytest.raises(npusim.Error, match=cause):
        load(saved(tmp_path, change(eon(with_every_option())).encode()))
