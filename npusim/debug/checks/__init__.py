"""Finds what in a program's command streams would hang or corrupt real hardware. Nothing is run."""

from collections.abc import Iterator
from dataclasses import replace

from npudriver import files, limits
from npudriver.driver import check_compatible
from npudriver.errors import DamagedStreamError, Error, WrongNpuError
from npudriver.npus import npu_named
from npudriver.program import Program
from npudriver.regions import with_regions
from npusim.config import Config
from npusim.debug.checks.contents import Leftovers
from npusim.debug.checks.findings import CheckReport, Finding
from npusim.debug.checks.stream import StreamCheck
from npusim.deployment.building import build_program
from npusim.keywords import takes_options


@takes_options("regions")
def check(path: files.PathLike | Program, config: Config) -> CheckReport:
    """Finds what in a model's streams would hang or corrupt real hardware, and returns a `CheckReport`.

    The arguments are `Simulator`'s. A file for another NPU than `npu` is a finding, and is then checked for its own.
    """
    findings = []
    try:
        program = build_program(path, config)
    except DamagedStreamError as damaged:
        program = damaged.program
    except WrongNpuError:
        if config.npu is None:
            raise
        program = build_program(path, replace(config, npu=None))
        wanted = npu_named(config.npu).name
        message = f"it was compiled for {program.npu.name}, so the driver of an {wanted} refuses it"
        findings.append(Finding("wrong_npu", message, f"compile its source again with --npu {wanted}"))
    program = _with_distinct_names(with_regions(program, config.regions))
    for memory in program.memories:
        limits.require_within(memory.size or 0, limits.REGION_BYTES, f"the size of the {memory.role} in bytes")
    mode = program.memory_mode or program.npu.family.default_memory_mode
    assumptions = list(program.assumptions)
    if not (program.memory_mode or program.npu.family.ext_writable):  # elsewhere the mode makes no difference
        assumptions.append(f"memory mode {mode}: the file does not say")
    findings += _refused_by_driver(program)
    streams: list[StreamCheck] = []
    for node in program.npu_nodes:
        streams.append(StreamCheck(program, node, mode, streams[-1].leftovers if streams else Leftovers()))
    for stream in streams:
        findings += stream.findings
        assumptions += stream.assumptions
    operations = sum(stream.operations for stream in streams)
    return CheckReport(program.npu.name, len(streams), operations, tuple(findings), tuple(assumptions))


def _with_distinct_names(program: Program) -> Program:
    """Vela may give all streams one name. The number is the one that --delegate takes."""
    numbers = {node: number for number, node in enumerate(program.npu_nodes)}
    if len({node.name for node in numbers}) == len(numbers):
        return program
    return program.with_npu_nodes(lambda node: replace(node, name=f"{node.name} #{numbers[node]}"))


def _refused_by_driver(program: Program) -> Iterator[Finding]:
    npu = program.npu
    for node in program.npu_nodes:
        try:
            check_compatible(node.payload, npu.config_word, npu.family.id_word)
        except Error as error:
            yield Finding("wrong_npu", str(error), f"compile its source again with --npu {npu.name}", node.name)
