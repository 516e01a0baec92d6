"""A delegate as the program of a TOSA model, and that model compiled again as the export compiled it."""

from dataclasses import replace

from npudriver import files
from npudriver.errors import Error
from npudriver.formats.tosa import TosaModel
from npudriver.program import Graph, NpuNode, Program, Tensor
from npusim.compiler.compiling import compile_source
from npusim.compiler.settings import Settings

# The flags come from a file, so only those that shape the stream are passed on. Others make Vela write files.
_ON_THE_SYSTEM = ("--config", "--system-config")
_WITH_A_VALUE = (
    *_ON_THE_SYSTEM,
    *("--memory-mode", "--optimise", "--arena-cache-size", "--tensor-allocator", "--max-block-dependency"),
    *("--cpu-tensor-alignment", "--hillclimb-max-iterations", "--cop-format"),
)
_SWITCHES = (
    *("--separate-io-regions", "--disable-chaining", "--disable-fwd", "--disable-cascading", "--disable-buffering"),
    "--disable-ifm-reuse",
)


def as_tosa_program(program: Program, node: NpuNode, model: TosaModel) -> Program:
    """The delegate alone, with the model's inputs and outputs. It raises `Error` if those are not the delegate's."""
    operands = [program.tensors[at.tensor] for at in (*node.inputs, *node.outputs)]
    placed = [at._replace(tensor=index) for index, at in enumerate((*node.inputs, *node.outputs))]
    count, indices = len(node.inputs), tuple(range(len(placed)))
    own = replace(node, inputs=tuple(placed[:count]), outputs=tuple(placed[count:]))
    alone = Program(
        program.npu,
        (Graph(node.name, indices[:count], indices[count:], (own,)),),
        tuple(Tensor(tensor.name, tensor.stored_shape, tensor.dtype) for tensor in operands),
        program.memories,
        program.memory_mode,
    )
    return model.as_source_of(alone)


def recompiled(program: Program, node: NpuNode, model: TosaModel, command: files.PathLike | None) -> Program:
    """The export's own .ini file may be gone, and then Vela's usual system has to do."""
    flags = _shaping_flags(program.export.flags.get(node.name, "") if program.export else "")

    def compiled(mode: str | None, flags: list[str]) -> Program:
        return compile_source(model.data, program.npu, Settings(mode, options=flags, command=command))

    modes = [flag.partition("=")[2] for flag in flags if flag.startswith("--memory-mode=")]
    others = [flag for flag in flags if not flag.startswith("--memory-mode=")]
    try:
        return compiled(modes[-1] if modes else program.memory_mode, others)
    except Error:
        portable = [flag for flag in others if not flag.startswith(_ON_THE_SYSTEM)]
        if portable == others:
            raise
        return compiled(program.memory_mode, portable)


def _shaping_flags(recorded: str) -> list[str]:
    """Each as one word."""
    words, flags = iter(recorded.split()), []
    for word in words:
        if word in _WITH_A_VALUE:
            flags.append(f"{word}={next(words, '')}")
        elif word in _SWITCHES or word.partition("=")[0] in _WITH_A_VALUE:
            flags.append(word)
    return flags
