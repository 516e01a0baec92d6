"""Names an ExecuTorch program's layers from the TOSA files and the ETRecord of its export."""

from collections.abc import Sequence
from dataclasses import replace

from npudriver import files
from npudriver.errors import Error
from npudriver.program import Graph, NpuNode, Program
from npusim.compiler.executorch.from_record import names_from_record
from npusim.compiler.executorch.from_tosa import FromTosa, names_from_tosa
from npusim.compiler.executorch.layer_names import FromRecord, with_layer_names, with_record
from npusim.compiler.executorch.search import Files, Sources

_RECORD_ALONE = (
    "an ETRecord names only the NPU's layers that it can tell apart, such as convolutions; "
    "a dump with DebugMode.TOSA names the rest"
)


def with_names(
    program: Program, wanted: Sequence[NpuNode], sources: Sources, vela_command: files.PathLike | None
) -> Program:
    """Of the delegates, only the `wanted` ones are sure to be named."""
    record, notes = _from_records(program, sources.records)
    has_tosa = sources.tosa.paths and wanted
    from_tosa = names_from_tosa(program, wanted, sources.tosa, vela_command) if has_tosa else FromTosa()
    origins = from_tosa.origins
    for node in wanted:
        if node in record.delegates:
            if node not in origins or not origins[node].modules:
                notes.append(_RECORD_ALONE)
            if node in origins or not node.labels:  # a bundle may have better names already
                origins[node] = with_record(origins.get(node), record.delegates[node])

    def named(graphs: Sequence[Graph]) -> tuple[Graph, ...]:
        return tuple(with_layer_names(graph, origins, record.kernels) for graph in graphs)

    program = replace(program, graphs=named(program.graphs), cpu_methods=named(program.cpu_methods))
    return program.assuming(*from_tosa.notes, *dict.fromkeys(notes))


def _from_records(program: Program, candidates: Files) -> tuple[FromRecord, list[str]]:
    """From the first that is the program's own, with what there is to say about that."""
    refusals = []
    for path in candidates.paths:
        try:
            record = names_from_record(program, path)
        except Error as error:
            refusals.append(error)
            continue
        return record, [] if candidates.given else [f"the modules' names are from the ETRecord {path}"]
    if candidates.given:
        raise refusals[0]
    return FromRecord({}, {}), [f"no names are taken from an ETRecord, since {error}" for error in refusals[:1]]
