from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from npudriver import Error, files
from npusim.cli.options import config_options, input_options, json_option, seed_option, simulator_for
from npusim.cli.output import finding, print_fact, print_json, progress, refuse_overwriting, usual_trace_file, working
from npusim.config import Config

if TYPE_CHECKING:
    from npusim import Result, Simulator
    from npusim.inputs.samples import Samples
    from npusim.results.watcher import OnLayer


@click.command("run")
@click.argument("file")
@input_options
@click.option("--reset", is_flag=True, help="Start each sample of a data set from the initial state.")
@seed_option
@click.option("-o", "--output", metavar="DIR", help="Write output0.npy, output1.npy, ... here.")
@click.option("--timing-only", is_flag=True, help="Count cycles, but compute no values.")
@click.option(
    "--max-cycles",
    type=click.IntRange(min=0),
    metavar="N",
    help="Finish the run, then exit with status 1 if it took more than N cycles.",
)
@click.option("--top", type=click.IntRange(min=0), default=8, metavar="N", help="How many layers to list. Default: 8.")
@click.option("--layers", is_flag=True, help="List every layer in order, in place of the costliest.")
@click.option("--dump-tensors", metavar="FILE", help="Write each layer's output here, as a line of JSON.")
@click.option(
    "--dump-filter",
    metavar="NAME",
    multiple=True,
    help="Dump only layers whose names contain NAME, or match it as in block*/add. Repeatable.",
)
@click.option("--dump-dequantised", is_flag=True, help="Dump real values, as float32.")
@click.option("--dump-stats", is_flag=True, help="Dump the mean and the standard deviation in place of the values.")
@click.option("--dump-npy", metavar="DIR", help="Dump the values here, as .npy files.")
@json_option
@click.option("--trace", is_flag=True, help="Write a trace for Perfetto, named after FILE, in traces/.")
@click.option("--trace-blocks", is_flag=True, help="As --trace, with a slice for every block.")
@click.option("--report", metavar="FILE", help="Write an HTML page, with advice that is tested by simulating it.")
@click.option("--trace-file", metavar="FILE", help="Write the trace to this file.")
@click.option("--csv", metavar="FILE", help="Write a row for each layer to this file.")
@click.option("--plot", metavar="FILE", help="Draw the timeline in this .png, .svg or .pdf file.")
@config_options("regions", "source")
def command(
    file: str,
    input_files: tuple[str, ...],
    pixel_range: str | None,
    reset: bool,
    seed: int,
    output: str | None,
    timing_only: bool,
    max_cycles: int | None,
    top: int,
    layers: bool,
    dump_tensors: str | None,
    dump_filter: tuple[str, ...],
    dump_dequantised: bool,
    dump_stats: bool,
    dump_npy: str | None,
    as_json: bool,
    trace: bool,
    trace_blocks: bool,
    report: str | None,
    config: Config,
    **exports: str | None,
) -> None:
    """Simulate FILE, and show its latency and where the time goes.

    FILE is a source model, a compiled one, a command stream, or the firmware that holds one.
    """
    from npudriver.formats.bundle import manifest_of
    from npusim.boards.placement import misfit_text
    from npusim.debug import dump
    from npusim.inputs.images import PixelRange
    from npusim.inputs.samples import Samples
    from npusim.views.layer_list import layer_table

    for option, given in (("--output", output), ("--dump-tensors", dump_tensors)):
        if timing_only and given is not None:
            raise click.UsageError(f"--timing-only computes no values, so {option} would have nothing to write")
    if dump_tensors is None and (dump_filter or dump_dequantised or dump_stats or dump_npy is not None):
        raise click.UsageError("the other --dump options need --dump-tensors FILE")
    if (trace or trace_blocks) and exports["trace_file"] is None:
        exports["trace_file"] = usual_trace_file(file)
    wanted = {name: path for name, path in exports.items() if path is not None}
    if "plot" in wanted:
        from npusim.views.style import format_of

        format_of(wanted["plot"])  # refused now, not after a long run
    pixels = None if pixel_range is None else PixelRange.parse(pixel_range)
    dumps = [path for path in (dump_tensors, dump_npy) if path is not None]
    targets = [*wanted.values(), *dumps, *([] if report is None else [report])]
    refuse_overwriting([file, manifest_of(Path(file)) or file, *input_files, *config.files_read()], targets)

    simulator = simulator_for(file, config)
    # Where there can be none, a request for values is left for the simulator to refuse.
    computes = not timing_only and (
        not simulator.program.why_no_values or bool(input_files or dumps) or output is not None
    )
    samples = Samples(simulator.inputs, input_files, pixels) if input_files else None
    if pixels and not (samples and samples.image_rules):
        raise click.UsageError("no input is a picture, so --pixel-range would change nothing")
    with (
        nullcontext()
        if dump_tensors is None
        else dump.dump_tensors(
            dump_tensors, dump_filter, dequantise=dump_dequantised, statistics=dump_stats, npy=dump_npy
        )
    ) as on_layer:
        if samples:
            result = _on_samples(simulator, samples, computes, reset, on_layer)
        else:
            result = _on_random(simulator, seed, computes, on_layer)

    written = [] if output is None else _write_values(simulator, result, output, samples.names if samples else None)
    written += map(Path, dumps)
    writers: dict[str, Callable[[str], None]] = {
        "trace_file": partial(result.write_trace, blocks=trace_blocks),
        "csv": result.write_csv,
        "plot": result.write_plot,
    }
    for name, path in wanted.items():
        writers[name](path)
        written.append(Path(path))
    if report is not None:
        from npusim.explore.report import write_report_of

        inputs = None
        if samples:
            inputs = next(iter(samples))
        elif computes or seed:
            inputs = simulator.random_inputs(seed)
        words = [f"--input={path}" for path in input_files] + [f"--pixel-range={pixel_range}"] * bool(pixels)
        with working("Trying changes for the report"):
            write_report_of(simulator, result, report, inputs, words + [f"--seed={seed}"] * bool(seed))
        written.append(Path(report))
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo(f"{result.summary(0)}\n\n{layer_table(result)}" if layers else result.summary(top))
    for done in written:
        print_fact("Wrote", str(done), aside=as_json)
    findings = [misfit_text(result.system.name, result.overflows)] if result.overflows else []
    if max_cycles is not None and result.cycles > max_cycles:
        findings.append(f"{result.cycles:,} cycles is {result.cycles - max_cycles:,} over the budget of {max_cycles:,}")
    if findings:
        finding("; ".join(findings))


def _on_random(simulator: "Simulator", seed: int, computes: bool, on_layer: "OnLayer | None") -> "Result":
    inputs = simulator.random_inputs(seed)
    with working("Simulating"):
        result = simulator.run(inputs, on_layer=on_layer) if computes else simulator.estimate(inputs if seed else None)
    if computes and inputs:
        return replace(result, assumptions=(*result.assumptions, f"random input, seed {seed}; give yours with --input"))
    return result


def _on_samples(
    simulator: "Simulator", samples: "Samples", computes: bool, reset: bool, on_layer: "OnLayer | None"
) -> "Result":
    from npusim.explore.data_set import run_data_set

    if computes and samples.names:
        with progress(samples, "Simulating") as tracked:
            result = run_data_set(simulator, tracked, reset=reset, on_layer=on_layer)
    else:
        with working("Simulating"):
            inputs = next(iter(samples))
            result = simulator.run(inputs, on_layer=on_layer) if computes else simulator.estimate(inputs)
    return replace(result, assumptions=(*result.assumptions, *samples.assumptions))


def _write_values(simulator: "Simulator", result: "Result", folder: str, names: Sequence[str] | None) -> list[Path]:
    """A bare stream names no outputs, so its regions stand in for them."""
    from npusim.inputs.samples import write_outputs

    if result.outputs:
        return write_outputs(result.outputs, folder, names)
    memories = simulator.program.memories
    contents = {
        Path(folder, f"region{number}.bin"): simulator.region(number).tobytes()
        for node in simulator.program.npu_nodes
        for number, region in node.regions.items()
        if memories[region.memory].role != "constants" and memories[region.memory].size
    }
    if not contents:
        raise Error("the file has no outputs and no region to write to, so --output has nothing to write")
    files.write_files(contents)
    return list(contents)
