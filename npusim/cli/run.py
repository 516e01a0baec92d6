import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from npudriver import Error, files
from npusim.cli.gates import GateOptions, budget_gates, conclude, gate_options, gates_entry, refuse_idle_gates
from npusim.cli.options import config_options, input_options, json_option, seed_option, simulator_for
from npusim.cli.output import (
    print_fact,
    print_json,
    progress,
    refuse_overwriting,
    usual_trace_file,
    working,
    working_in_steps,
)
from npusim.config import Config
from npusim.support.text import printable

if TYPE_CHECKING:
    from npusim import Result, Simulator
    from npusim.cli.classes import Classifying
    from npusim.explore.classes.answers import Answers
    from npusim.explore.gates.gate import Gate
    from npusim.explore.gates.outputs import Expectation
    from npusim.inputs.images import PixelRange
    from npusim.inputs.labels import Labels
    from npusim.inputs.samples import Samples
    from npusim.results.watcher import OnLayer

_log = logging.getLogger(__name__)


@click.command("run")
@click.argument("file")
@input_options
@click.option("--reset", is_flag=True, help="Start each sample of a data set from the initial state.")
@seed_option
@click.option("-o", "--output", metavar="DIR", help="Write output0.npy, output1.npy, ... here.")
@click.option("--timing-only", is_flag=True, help="Count cycles, but compute no values.")
@click.option(
    "--labels",
    "label_file",
    metavar="FILE",
    help="The names of the classes, one a line. Print the top classes, or a labelled data set's accuracy.",
)
@gate_options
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
@click.option("--dump-npy", metavar="DIR", help="With --dump-tensors, put the values here as .npy files.")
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
    label_file: str | None,
    asked: GateOptions,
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
    from npusim.simulator import deployment_of

    for option, given in (("--output", output), ("--dump-tensors", dump_tensors)):
        if timing_only and given is not None:
            raise click.UsageError(f"--timing-only computes no values, so {option} would have nothing to write")
    judging = {"--expect": asked.expect or None, "--labels": label_file, "--min-accuracy": asked.min_accuracy}
    judges = [option for option, given in judging.items() if given is not None]
    if timing_only and judges:
        raise click.UsageError(f"--timing-only computes no values, so {judges[0]} would have nothing to judge")
    refuse_idle_gates(asked, config)
    if dump_tensors is None and (dump_filter or dump_dequantised or dump_stats or dump_npy is not None):
        raise click.UsageError("the other --dump options need --dump-tensors FILE")
    if (trace or trace_blocks) and exports["trace_file"] is None:
        exports["trace_file"] = usual_trace_file(file)
    wanted = {name: path for name, path in exports.items() if path is not None}
    if "plot" in wanted:
        from npusim.views.style import format_of

        format_of(wanted["plot"])  # refused now, not after a long run
    pixels = None if pixel_range is None else _pixels(pixel_range)
    dumps = [path for path in (dump_tensors, dump_npy) if path is not None]
    targets = [*wanted.values(), *dumps, *([] if report is None else [report])]
    read = [file, manifest_of(Path(file)) or file, *input_files, *asked.expect, *config.files_read()]
    refuse_overwriting(read if label_file is None else [*read, label_file], targets)
    labels = None if label_file is None else _labels(label_file)

    simulator = simulator_for(file, config)
    if judges and (why := simulator.program.why_no_values):
        raise Error(f"{judges[0]} needs values, but {why}")
    # Where there can be none, a request for values is left for the simulator to refuse.
    computes = not timing_only and (
        not simulator.program.why_no_values or bool(input_files or dumps) or output is not None
    )
    samples = _samples(simulator, input_files, pixels) if input_files else None
    if pixels and not (samples and samples.image_rules):
        raise click.UsageError("no input is a picture, so --pixel-range would change nothing")
    expectation = _expectation(simulator, samples, asked, output) if asked.expect else None
    classifying = _classifying(simulator, samples, labels, asked) if computes else None
    with _dumping(dump_tensors, dump_filter, dump_dequantised, dump_stats, dump_npy) as on_layer:
        if samples:
            result = _on_samples(simulator, samples, computes, reset, on_layer)
        else:
            result = _on_random(simulator, seed, computes, on_layer)
    answers = None
    if classifying:
        result = replace(result, assumptions=(*result.assumptions, *classifying.assumptions))
        answers = classifying.answers(result, reset)
    gates = [*_value_gates(asked, result, expectation, answers), *budget_gates(asked, result, deployment_of(simulator))]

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
        words += [f"--seed={seed}"] * bool(seed) + ["--reset"] * reset
        words += [f"--labels={label_file}"] * bool(label_file) + asked.words()
        with working_in_steps("Trying changes for the report") as show:
            limit = asked.limits or None
            write_report_of(simulator, result, report, inputs, words, limit=limit, gates=gates, on_trial=show)
        written.append(Path(report))
    if as_json:
        print_json(result.to_dict() | ({"classes": answers.to_dict()} if answers else {}) | gates_entry(gates))
    else:
        _print_summary(result, answers, None if layers else top)
    for done in written:
        print_fact("Wrote", str(done), aside=as_json)
    conclude(gates, as_json)


# Each function below imports what only its own options need, so that a plain run starts quickly.


def _pixels(pixel_range: str) -> "PixelRange":
    from npusim.inputs.images import PixelRange

    return PixelRange.parse(pixel_range)


def _labels(path: str) -> "Labels":
    from npusim.inputs.labels import read_labels

    return read_labels(path)


def _samples(simulator: "Simulator", paths: Sequence[str], pixels: "PixelRange | None") -> "Samples":
    from npusim.inputs.samples import Samples

    return Samples(simulator.inputs, paths, pixels)


def _dumping(
    path: str | None, names: Sequence[str], dequantise: bool, statistics: bool, npy: str | None
) -> AbstractContextManager["OnLayer | None"]:
    if path is None:
        return nullcontext()
    from npusim.debug.dump import dump_tensors

    return dump_tensors(path, names, dequantise=dequantise, statistics=statistics, npy=npy)


def _expectation(
    simulator: "Simulator", samples: "Samples | None", asked: GateOptions, output_folder: str | None
) -> "Expectation":
    from npusim.explore.gates.outputs import Expectation
    from npusim.inputs.samples import output_file

    expectation = Expectation(simulator.program, asked.expect, asked.tolerance or 0, samples.names if samples else None)
    if output_folder is not None:  # or a run that failed would pass the next time
        written = [str(output_file(output_folder, index)) for index in range(len(simulator.outputs))]
        refuse_overwriting((path for paths in expectation.files for path in paths), written)
    return expectation


def _classifying(
    simulator: "Simulator", samples: "Samples | None", labels: "Labels | None", asked: GateOptions
) -> "Classifying | None":
    """A label column of numbers gives an accuracy even without the names of the classes."""
    needs_accuracy = asked.min_accuracy is not None
    if not (labels or needs_accuracy or (samples and _has_label_column(samples))):
        return None
    from npusim.cli.classes import Classifying

    try:
        return Classifying(simulator, samples, labels, needs_accuracy)
    except Error as error:
        if labels or needs_accuracy:
            raise
        _log.warning("%s", printable(f"the label column gives no accuracy: {error}"))
        return None


def _has_label_column(samples: "Samples") -> bool:
    from npusim.inputs.samples import labelled_table_of

    return bool(labelled_table_of(samples))


def _value_gates(
    asked: GateOptions, result: "Result", expectation: "Expectation | None", answers: "Answers | None"
) -> list["Gate"]:
    gates = expectation.gates(result.outputs or []) if expectation else []
    if asked.min_accuracy is not None:
        from npusim.explore.gates.accuracy import accuracy_gate

        assert answers and answers.accuracy
        gates.append(accuracy_gate(answers.accuracy, asked.min_accuracy))
    return gates


def _print_summary(result: "Result", answers: "Answers | None", top: int | None) -> None:
    """With no `top`, every layer is listed."""
    if top is None:
        from npusim.views.layer_list import layer_table

        click.echo(f"{result.summary(0)}\n\n{layer_table(result)}")
    else:
        click.echo(result.summary(top))
    if answers:
        from npusim.explore.classes.summary import summary

        click.echo("\n".join(["", *summary(answers)]))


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
