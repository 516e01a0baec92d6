import re

import pytest
from ai_edge_litert import schema_py_generated as schema

from npudriver import Error
from npusim.debug.emitting.arena import MARGIN, arenas_of
from npusim.debug.emitting.cmsis import Build
from npusim.debug.emitting.kernels import KERNELS, UNSIZED
from npusim.debug.emitting.model import read_model
from npusim.debug.emitting.resolver import resolver_of
from tests.debug.emitting.models import MODELS, as_custom
from tests.models import BY_ID, whole
from tests.models.case import CaseGraph

# The least arena with which AllocateTensors succeeded, for Helium, for the DSP extension and with reference kernels.
# They were measured under QEMU on TFLite Micro 90b983c2 and CMSIS-NN 99f736a6, built by GCC with -fno-short-enums.
MEASURED = {
    "npu": (5456, 5456, 5456),
    "detector": (20416, 20416, 20416),
    "svdf": (6800, 6288, 6288),
    "oddments": (7120, 7120, 7120),
    "chain": (8768, 8768, 8768),
    "classifier": (20688, 16688, 16672),
    "conv_wide": (15312, 15280, 8272),
    "conv_int16": (12768, 11472, 10208),
    "conv_row": (5056, 6080, 4544),
    "depthwise_5x5": (19664, 9264, 7264),
    "depthwise_of_one": (2672, 1712, 1712),
    "average_pool": (4416, 5216, 4416),
    "float_sandwich": (2320, 2320, 2320),
    "two_lstms": (5248, 5248, 4464),
    "accumulator": (1392, 1392, 1392),
    "choice": (2688, 2688, 2288),
    "loop": (1936, 1936, 1840),
    "batch_matmul_adjoint_a": (1216, 1168, 1152),
    "batch_matmul_deep": (50240, 49952, 49936),
    "dense_sixteen_weight_values": (2240, 1216, 1200),
    "gather_rows": (1040, 1040, 1040),
    "lstm_int16": (3216, 3216, 2240),
    "mean_spatial": (2608, 2608, 2608),
    "mirror_pad_reflect": (3088, 3088, 3088),
    "softmax_int16": (2960, 2960, 2960),
    "transpose_conv_int16": (5648, 5648, 5648),
    "transpose_conv_stride2_same": (3568, 3568, 6800),
    "transpose_conv_then_pad": (13872, 13872, 30608),
}
HOST_ARENA = 1 << 20


def built(name):
    return MODELS[name]() if name in MODELS else BY_ID[name].build()


@pytest.fixture(scope="module")
def runtime():
    return pytest.importorskip("tflite_micro.python.tflite_micro.runtime")


@pytest.mark.parametrize("name", MEASURED)
def test_the_arena_is_what_a_cortex_m_was_measured_to_need(name):
    arenas = arenas_of(read_model(built(name)))
    helium, dsp, reference = MEASURED[name]
    assert arenas[Build.HELIUM].least == helium
    assert arenas[Build.HELIUM].size == helium + MARGIN
    assert dsp <= arenas[Build.DSP].least <= dsp + 64  # it allows for Arm's compiler
    assert reference <= arenas[Build.REFERENCE].least <= reference + 512  # CMSIS-NN's larger records stand for both


@pytest.mark.parametrize("name", [name for name in MEASURED if name not in ("npu", "oddments")])
def test_the_tensors_take_what_the_hosts_tflite_micro_gives_them(runtime, name, capfd):
    """That build has the reference kernels, no NPU, and wider pointers, which ADD_N has in its scratch."""
    model = built(name)
    runtime.Interpreter.from_bytes(model, arena_size=HOST_ARENA).print_allocations()
    head = int(re.search(r"allocation head (\d+)", "".join(capfd.readouterr()))[1])
    assert arenas_of(read_model(model))[Build.REFERENCE].tensors == head


def with_operators(*names):
    graph = CaseGraph(0)
    for name in names:
        graph.operator(name, [], [], schema.VarHandleOptionsT("", "state") if name == "VAR_HANDLE" else None)
    return graph.to_bytes([])


def test_the_builtin_kernels_are_those_of_the_hosts_tflite_micro(runtime, capfd):
    def is_registered(name):
        # It looks operators up in order before it prepares any, so it stops at this one or the next.
        with pytest.raises(RuntimeError):
            runtime.Interpreter.from_bytes(with_operators(name, "TILE"), arena_size=HOST_ARENA)
        return f"Didn't find op for builtin opcode '{name}'" not in "".join(capfd.readouterr())

    builtins = {name for name in vars(schema.BuiltinOperator) if name.isupper()}
    first_unknown = schema.BuiltinOperator.STABLEHLO_LOGISTIC  # later ones need not be in that build's schema
    known = {name for name in builtins - {"CUSTOM"} if getattr(schema.BuiltinOperator, name) < first_unknown}
    assert set(filter(is_registered, known)) == builtins & KERNELS.keys()


def test_a_method_is_spelt_as_its_operator_is():
    def letters(text):
        return re.sub(r"[\W_]|^(add|signal|tflite|tflm)(?=.)", "", text.lower())

    assert {name: letters(kernel.method) for name, kernel in KERNELS.items()} == {
        name: letters(f"add{name}" if name == "ADD_N" else name) for name in KERNELS
    }
    assert all(name.startswith(("Signal", "TFLM")) for name in UNSIZED)


def test_the_resolver_covers_every_subgraph():
    assert resolver_of(read_model(whole.loop())).lines() == [
        "static tflite::MicroMutableOpResolver<5> resolver;",
        "resolver.AddConv2D();",
        "resolver.AddGreater();",
        "resolver.AddQuantize();",
        "resolver.AddSub();",
        "resolver.AddWhile();",
    ]


def test_only_a_custom_operator_gets_room_for_a_kernel_of_the_firmwares_own():
    resolver = resolver_of(read_model(as_custom(with_operators("ADD", "GELU", "CUSTOM"), 'MY"OP\n')))
    assert resolver.lines() == [
        "static tflite::MicroMutableOpResolver<2> resolver;",
        "resolver.AddAdd();",
        r'// resolver.AddCustom("MY\042OP\012", YOUR_KERNEL);',
        "// TFLite Micro has no GELU.",
    ]


def test_a_subgraph_that_calls_itself_is_refused():
    with pytest.raises(Error, match="depth of subgraphs"):
        arenas_of(read_model(whole.choice(then_graph=0)))
