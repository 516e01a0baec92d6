import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from npudriver.errors import choose
from npusim.cli.options import config_options
from npusim.cli.output import finding, print_fact, working
from npusim.config import Config
from npusim.support.text import size_text

if TYPE_CHECKING:
    from npudriver.program import Program
    from npusim.boards.system import System
    from npusim.debug.emitting.needs import Needs

_FORMS = ("tflite", "c")
_WORTH_SAVING_BYTES = 1024


@click.command("compile")
@click.argument("model")
@click.option("-o", "--output", "folder", metavar="DIR", default="build", help="Where to write. Default: build.")
@click.option(
    "--emit",
    metavar="FORMS",
    multiple=True,
    help="Write the model for TFLite Micro instead: tflite, c (an array and its header) or tflite,c.",
)
@config_options()
def command(model: str, folder: str, emit: tuple[str, ...], config: Config) -> None:
    """Compile MODEL with Vela, or unpack a file that is already compiled.

    Writes cmdstream.bin (the driver's payload), the constants, and cmdstream.json with regions, tensors and names.
    With --emit it writes files for firmware, and prints the arena and the operators that TFLite Micro will need.
    """
    from npusim.debug.bundling import program_to_store
    from npusim.deployment.target import Target

    forms = {choose(word, _FORMS, "form for --emit") for words in emit for word in _words_of(words)}
    if config.overrides and not config.retune:
        raise click.UsageError("--set changes a compilation only with --retune; add that, or give --set to run")
    if forms and config.delegate is not None:
        raise click.UsageError("--emit writes a whole model, so it cannot go with --delegate")
    with working(f"Compiling {model}"):
        program = program_to_store(model, config)
    system = Target(config).for_npu(program.npu).system
    if forms:
        _emit(program, model, forms, folder, config, system)
    else:
        _store(program, folder, config, system)


def _words_of(text: str) -> list[str]:
    """An empty text is kept, so that it is refused."""
    return text.replace(",", " ").split() or [text]


def _store(program: "Program", folder: str, config: Config, system: "System") -> None:
    from npudriver.formats.bundle import write_bundle
    from npusim.boards.placement import misfit_text, overflows
    from npusim.deployment.placing import placement_of

    written = write_bundle(program, folder)
    _print_program(program, config)
    print_fact("Wrote", f"{len(written)} files in {os.path.join(folder, '')}")
    on_board = Config(board=config.board_or_system, weights=config.weights, arena=config.arena).words()
    bundle = str(Path(folder, "cmdstream.bin" if any(program.npu_nodes) else ""))
    print_fact("Next", shlex.join(["npusim", "run", bundle, *(on_board if system.board else ()), "--trace"]))
    if system.board and (found := list(overflows(system.board, placement_of(program, system.board)))):
        finding(misfit_text(system.name, found))


def _emit(program: "Program", model: str, forms: set[str], folder: str, config: Config, system: "System") -> None:
    from npusim.boards.placement import misfit_text
    from npusim.debug.emitting.emission import emission_of, write_emission

    with working("Sizing the arena"):
        emission = emission_of(program, model, forms, folder)
    written = write_emission(emission, [model, *config.files_read()])
    needs = emission.needs
    _print_program(program, config)
    for path in emission.contents:
        print_fact("Wrote" if path in written else "Kept", str(path))
    _print_memory(needs)
    _print_lines("Resolver", needs.resolver.lines())
    for warning in needs.warnings:
        print_fact("Warning", warning)

    findings = list(needs.obstacles)
    if system.board and (found := needs.overflows_on(system.board)):
        findings.append(f"with TFLite Micro's overhead, {misfit_text(system.name, found)}")
    if findings:
        finding(*findings)


def _print_program(program: "Program", config: Config) -> None:
    from npudriver.program import NOTHING_ON_NPU, CpuNode

    streams = [node.payload.stream for node in program.npu_nodes]
    on_cpu = {node.operator: None for graph in program.graphs for node in graph.nodes if isinstance(node, CpuNode)}
    if not streams:
        print_fact("Note", "every operator stays on the CPU, as --cpu-only asks" if config.cpu_only else NOTHING_ON_NPU)
    print_fact("NPU", ", ".join(filter(None, (program.npu.name, program.mode_name or program.memory_mode))))
    if program.compiler:
        print_fact("Vela", program.compiler.version)
    print_fact("Streams", f"{len(streams)}, with {size_text(sum(map(len, streams)))} of commands")
    if on_cpu:
        print_fact("On CPU", ", ".join(on_cpu))
    for assumption in program.assumptions:
        if assumption != NOTHING_ON_NPU:
            print_fact("Assumed", assumption)


def _print_memory(needs: "Needs") -> None:
    arena = needs.arena
    print_fact("Model", _bytes_text(needs.model_bytes))
    lines = [
        f"{_bytes_text(arena.size)} for TFLite Micro on a 32-bit Cortex-M",
        f"{arena.tensors:,} for tensors and scratch, {arena.least - arena.tensors:,} for the interpreter and state, "
        f"{arena.size - arena.least} to spare",
    ]
    for build, other in needs.arenas.items():
        if arena.size - other.size >= _WORTH_SAVING_BYTES:
            lines.append(f"with {build.value}, {_bytes_text(other.size)} will do")
    _print_lines("Arena", lines)
    if needs.fast_bytes:
        print_fact("Fast", f"{_bytes_text(needs.fast_bytes)} of SRAM besides, to give to ethosu_init()")
    if needs.resource_count:
        creation = f"tflite::MicroResourceVariables::Create(allocator, {needs.resource_count})"
        print_fact("State", f"give the interpreter {creation}")


def _print_lines(heading: str, lines: list[str]) -> None:
    for number, line in enumerate(lines):
        print_fact("" if number else heading, line)


def _bytes_text(size: int) -> str:
    return f"{size:,} bytes ({size_text(size)})"
