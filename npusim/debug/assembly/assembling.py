"""From text to a program, and to files."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path

from npudriver import files
from npudriver.errors import Error
from npudriver.formats import bare_stream, bundle, names, raw
from npudriver.formats.assembly_text import Assembled, assemble
from npudriver.npus import Npu, npu_named
from npudriver.program import NpuNode, Program
from npusim.config import Config
from npusim.deployment.building import build_program
from npusim.keywords import takes_options

_COMPILATION = "; compilation"  # a comment, as the streams' meaning does not depend on it


@takes_options(positional=["npu"])
def asm(
    text: str, *, into: files.PathLike | Program | None = None, output: files.PathLike | None = None, config: Config
) -> Program:
    """Assembles `text`, and returns a program that `Simulator` takes in place of a path.

    With `into`, the streams replace that model's own, and so have its constants and tensors. `output` is a file for the
    stream's bytes, or with `into` a folder like the one that `npusim compile` writes. The other arguments are
    `Simulator`'s, and apply to `into`. A source model needs those that `disasm` was given.
    """
    target, streams = assemble(text, npu_named(config.npu) if config.npu else None)
    if into is None:
        program = raw.program_of_streams([raw.bare_node(s.name, s.payload, s.labels) for s in streams], target)
    else:
        name = None if isinstance(into, Program) else target.name
        host = build_program(into, replace(config, npu=name, delegate=None))
        program = _replacing_streams(host, streams, target)
        _require_same_compilation(text, host)
        program = program if config.delegate is None else program.only_delegate(config.delegate)
    if output is not None:
        write_assembled(program, output, as_folder=into is not None)
    return program


def compilation_comment(program: Program) -> str:
    """Tells apart the compilations of a source model, by all that a stream relies on. Empty for a compiled file."""
    if program.compiler is None:
        return ""
    places = [(node.regions, node.inputs, node.outputs) for node in program.npu_nodes]
    sizes = [memory.size for memory in program.memories]
    constants = b"".join(memory.data or b"" for memory in program.memories)
    return f"{_COMPILATION} {hashlib.sha256(repr((places, sizes)).encode() + constants).hexdigest()[:16]}"


def _require_same_compilation(text: str, host: Program) -> None:
    """Other options move the weights and the tensors, and the streams would then compute nonsense."""
    stated = re.search(rf"{_COMPILATION} [0-9a-f]{{16}}", text, re.IGNORECASE)
    if stated and compilation_comment(host) not in ("", stated[0].lower()):
        raise Error(
            "it is the text of another compilation, whose weights or tensors lie elsewhere; give asm the model and "
            f"the options that disasm had, or delete the line '{stated[0]}' if you have allowed for that"
        )


def _replacing_streams(program: Program, streams: list[Assembled], npu: Npu) -> Program:
    if program.npu != npu:
        raise Error(f"the text is for {npu.name} and the program for {program.npu.name}")
    nodes = list(program.npu_nodes)
    changed: dict[NpuNode, NpuNode] = {}
    for position, stream in enumerate(streams):
        number = position if stream.number is None else stream.number
        if number not in range(len(nodes)):
            raise Error(f"the text has a stream number {number}, and the program has {len(nodes)}, counted from 0")
        if nodes[number] in changed:
            raise Error(f"the text has stream number {number} twice")
        changed[nodes[number]] = replace(nodes[number], payload=stream.payload, labels=stream.labels)
    # Without its source, whose names would stand in for those of the text.
    program = replace(program, source=b"", tosa_source=b"", database="")
    return program.with_npu_nodes(lambda node: changed.get(node, node))


def write_assembled(program: Program, output: files.PathLike, as_folder: bool) -> list[Path]:
    """Streams go to x.bin, x.1.bin and so on, each with its names beside it. Returns the files written."""
    if as_folder:
        return bundle.write_bundle(program, output)
    first, contents = Path(output), {}
    if os.path.isdir(first):
        raise Error(f"cannot write {first}: it is a folder")
    for number, node in enumerate(program.npu_nodes):
        path = first.with_name(f"{first.stem}.{number}{first.suffix}") if number else first
        is_bare = node.payload.original is None and node.payload.config_word is None
        contents[path] = node.payload.stream if is_bare else node.payload.to_bytes()
        is_device = os.path.exists(path) and not os.path.isfile(path)
        is_odd = not bare_stream.examine(node.payload.stream).length  # so its names must vouch for it
        if (node.labels or is_odd or os.path.exists(names.path_beside(path))) and not is_device:
            contents[names.path_beside(path)] = names.to_bytes(node)
    files.write_files(contents)
    return list(contents)
