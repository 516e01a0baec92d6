"""Fits a board's memories and its host to times, and checks the result on models that were left out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from npudriver.errors import Error, choose
from npusim.boards.board import Accuracy
from npusim.boards.placement import board_of
from npusim.boards.settings import key_in, with_overrides
from npusim.boards.system import FEWEST_ROWS, System
from npusim.explore.calibration.measurements import Table
from npusim.explore.calibration.opening import open_table
from npusim.explore.calibration.outcome import BoardMeasurement, Calibration
from npusim.explore.calibration.progress import Progress
from npusim.explore.calibration.provenance import inherited_clocks, sources_of
from npusim.explore.calibration.regression import LeftOut, Regression
from npusim.explore.calibration.runs import Observation, Run
from npusim.explore.calibration.spread import accuracy_of
from npusim.explore.calibration.start import npu_of
from npusim.explore.calibration.unknowns import Unknown, unknowns_of, usual_unknowns

BOARD_STEPS = 4  # of `fit_board`, as its progress counts them
# The other models fix a prediction if they leave it within so many times the noise. If too few pass, the next holds.
_PREDICTABLE = (2, 4, np.inf)
_COARSE = 0.03  # a measurement with more doubt than this says more of its timer, or of the CPU, than of the board
_EXPLAINED = 2.0  # so many times its doubt
# A few rows can agree by luck, but the NPU's model alone is about 2 % off on a network, and the fit adds to that.
_NARROWEST_RANGE = 0.04
_FAR_OFF = 0.25
_WITHIN_THE_FIT = 1.1  # a fitted clock may be this factor off


class _Datum(NamedTuple):
    run: Run
    observation: Observation


class _Predictor:
    """Simulates a run again only when a figure changes on which it depends."""

    def __init__(self, data: Sequence[_Datum], unknowns: Sequence[Unknown], progress: Progress) -> None:
        self._data, self._unknowns, self._progress = data, unknowns, progress
        self._known: dict[tuple[Run, tuple[tuple[str, float], ...]], dict[Observation, float]] = {}

    def errors(self, point: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """As logarithms."""
        values = {each: each.value(position) for each, position in zip(self._unknowns, point, strict=True)}
        data = [datum for datum, is_wanted in zip(self._data, rows, strict=True) if is_wanted]
        ratios = np.array([self.predicted(datum, values) / datum.observation.value for datum in data])
        if rows.all():
            self._progress.tried(float(np.abs(ratios - 1).mean()))
        return np.log(ratios)

    def predicted(self, datum: _Datum, values: Mapping[Unknown, float]) -> float:
        run = datum.run
        owners = {"", *run.memories.values()}
        settings = tuple((each.key, value) for each, value in values.items() if each.memory in owners)
        if (run, settings) not in self._known:
            result = run.simulator.with_system(overrides=dict(settings)).estimate()
            self._known[run, settings] = {each: each.in_result(result) for each in run.observations}
        return self._known[run, settings][datum.observation]


def fit_board(table: Table, fit: Sequence[str], options: Mapping[str, Any], progress: Progress) -> Calibration:
    progress.next_step("reading the models")
    base, runs, notes = open_table(table, options, progress)
    data = [_Datum(run, observation) for run in runs for observation in run.observations]
    if not data:
        raise Error(f"{table.path}: nothing in it can be fitted: {runs[0].notes[-1]}")
    overrides = options.get("overrides") or {}
    start = with_overrides(base, overrides)
    given = [key_in(base, key) for key in overrides]
    unknowns = _named_unknowns(start, fit) if fit else _free_unknowns(start, runs, given)

    progress.next_step(f"fitting {len(unknowns)} figures to {len(data)} measurements")
    predictor = _Predictor(data, unknowns, progress)
    regression = Regression(unknowns, predictor.errors, np.array([each.observation.doubt for each in data]))
    regression.search()
    progress.next_step("finding what the measurements leave open")
    point, unfixed = regression.solution()
    values = {each: each.value(at) for each, at in zip(unknowns, point, strict=True) if each.key not in unfixed}

    left_out = _leave_each_out(regression, data, progress)
    counted = _counted(data, left_out)
    measurements = [
        _measurement(datum, predictor.predicted(datum, values), float(np.expm1(error)), index in counted)
        for index, (datum, error) in enumerate(zip(data, left_out.errors, strict=True))
    ]

    fitted = {each.key: value for each, value in values.items()}
    system = with_overrides(start, fitted)
    system = replace(
        system,
        name=table.path.stem,
        board=replace(board_of(system, "calibration"), title=""),
        sources=sources_of(base, [*given, *(key for key in ("weights", "arena") if options.get(key))], fitted),
        accuracy=_accuracy([each for each in measurements if each.is_counted]),
        is_changed=False,
    )
    notes += inherited_clocks(start, given)
    notes += (note for run in runs for note in _on_run(run))
    notes += _on_figures(system, values)
    notes += _on_misfits(data, measurements)
    return Calibration(
        npu=npu_of(start).name,
        start=start,
        system=system,
        fitted=tuple(each.key for each in unknowns),
        unfixed={each.key: unfixed[each.key] for each in unknowns if each.key in unfixed},
        measurements=measurements,
        assumptions=tuple(dict.fromkeys(notes)),
        cpu_operators=[each for run in runs for each in run.cpu_operators],
    )


def _named_unknowns(start: System, fit: Sequence[str]) -> list[Unknown]:
    possible = unknowns_of(start)
    keys = (choose(key_in(start, key), possible, "figure to fit on a board") for key in fit)
    return [possible[key] for key in dict.fromkeys(keys)]


def _free_unknowns(start: System, runs: Sequence[Run], given: Collection[str]) -> list[Unknown]:
    memories = {name for run in runs if run.observations for name in run.memories.values()}
    unknowns = [each for each in usual_unknowns(start, memories) if each.key not in given]
    if not unknowns:
        raise Error("every usual setting is held at a given value, so name the ones to fit")
    return unknowns


def _leave_each_out(regression: Regression, data: Sequence[_Datum], progress: Progress) -> LeftOut:
    """A model is left out in all its placements at once."""
    models = {datum.run.model: datum.run.file for datum in data}
    errors, doubts = np.zeros(len(data)), np.zeros(len(data))
    progress.next_step("checking the fit")
    for model in progress.through(list(models), lambda model: f"fitting without {models[model]}"):
        rows = np.array([datum.run.model == model for datum in data])
        errors[rows], doubts[rows] = regression.left_out(rows)
    return LeftOut(errors, doubts)


def _counted(data: Sequence[_Datum], left_out: LeftOut) -> list[int]:
    """The indices of the observations that say how well the board predicts a new model. There is one a row at most."""

    def is_telling(index: int) -> bool:
        run, observation = data[index]
        is_explained = observation.doubt > _COARSE and abs(left_out.errors[index]) < _EXPLAINED * observation.doubt
        return observation is run.observations[0] and not is_explained

    def models_of(indices: list[int]) -> set[object]:
        return {data[index].run.model for index in indices}

    telling = list(filter(is_telling, range(len(data))))
    # Without a model that alone pins a figure, the error is that of the start, and not that of the fitted board.
    for limit in _PREDICTABLE:
        predictable = [index for index in telling if left_out.doubts[index] <= limit]
        if len(models_of(predictable)) >= FEWEST_ROWS:
            return predictable
    # One model in many placements is no check, so each counts once, at its worst.
    from_best = sorted(telling, key=lambda index: abs(left_out.errors[index]))
    return list({data[index].run.model: index for index in from_best}.values())


def _accuracy(counted: Sequence[BoardMeasurement]) -> Accuracy | None:
    if not counted:
        return None
    errors = [each.error_left_out for each in counted]
    accuracy = accuracy_of(errors, (each.weights for each in counted), (each.arena for each in counted))
    return replace(accuracy, range=max(accuracy.range, _NARROWEST_RANGE))


def _measurement(datum: _Datum, after: float, error_left_out: float, is_counted: bool) -> BoardMeasurement:
    run, observation = datum
    before = observation.in_result(run.first)
    return BoardMeasurement(
        file=run.file,
        weights=run.memories["constants"],
        arena=run.memories["arena"],
        quantity=observation.quantity,
        measured=observation.value,
        before=before,
        after=after,
        error_before=before / observation.value - 1,
        error_after=after / observation.value - 1,
        error_left_out=error_left_out,
        is_counted=is_counted,
    )


def _on_run(run: Run) -> Iterator[str]:
    """What a result says of the start's own range is left out, since the fit replaces that."""
    yield from run.notes
    yield from run.simulator.program.assumptions
    if run.simulator.program.compiler:
        yield "npusim compiled the source models itself; name the compiled files, to be sure of the measured streams"
    if (weights := run.memories["constants"]) != board_of(run.first.system, "calibration").weights[0]:
        yield f"the weights of {run.file} lie in {weights}, for want of room; a column 'weights' can say otherwise"
    for overflow in run.first.overflows:
        yield f"for {run.file}, {overflow}; give your memory's size with --set"


def _on_figures(system: System, values: Mapping[Unknown, float]) -> Iterator[str]:
    on_chip = [each.name for each in board_of(system, "calibration").memories if not each.is_off_chip]
    fastest_on_chip = _WITHIN_THE_FIT * max(system.clock, system.cpu.clock)
    for each, value in values.items():
        if value in (0, each.start):
            continue
        if value in (each.least, each.most):
            yield f"{each.key} is at the limit of what is plausible; check the clocks, the widths and where things lay"
        elif each.key.endswith(".clock") and each.memory in on_chip and value > fastest_on_chip:
            yield f"{each.key} is faster than the chip; if that memory is wider, give memory.{each.memory}.width"


def _on_misfits(data: Sequence[_Datum], measurements: Sequence[BoardMeasurement]) -> Iterator[str]:
    for (run, observation), each in zip(data, measurements, strict=True):
        if abs(np.log1p(each.error_after)) > _FAR_OFF + _EXPLAINED * observation.doubt:
            yield f"line {run.row.line} is still {each.error_after:+.0%} off; check its file, its memories and its time"
