"""Gives an ExecuTorch program the names that its export left behind, if it left any."""

from dataclasses import replace

from npudriver import files
from npudriver.errors import Error
from npudriver.executorch import Export
from npudriver.program import Program
from npusim.compiler.executorch.search import Files, find_sources
from npusim.compiler.in_memory import ExportedBytes, Model
from npusim.config import Config


def with_names_from_export(program: Program, model: Model, config: Config) -> Program:
    """A bundle or a `Program` has the names that it was made with, so nothing is searched for unless it is asked."""
    is_as_exported = program.export is not None and not isinstance(model, Program)
    export = program.export or Export({}, ())
    program = replace(program, export=export)
    if config.source is None and not is_as_exported:
        return program
    path = None if isinstance(model, Program | bytes) else files.split_path(model)[0]
    sources = find_sources(config.source, path, export.folders)
    if isinstance(model, ExportedBytes) and model.etrecord and not sources.records.given:
        sources = sources._replace(records=Files([model.etrecord]))
    if not (sources.tosa.paths or sources.records.paths):
        return program
    from npusim.compiler.executorch.naming import with_names

    entered = program if config.method is None else program.with_method(config.method)
    chosen = entered if config.delegate is None else entered.only_delegate(config.delegate)
    try:
        return with_names(program, list(chosen.npu_nodes), sources, config.vela_command)
    except Error as error:  # as for a damaged stream, which can still be disassembled
        if config.source is not None:
            raise
        return program.assuming(f"no names are taken from the files of its export: {error}")
