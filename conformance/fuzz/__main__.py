"""Runs the campaign and prints the counts. The exit status is 1 if any case fails."""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from conformance.fuzz.batches import Batch, Tally, run_batch, start_worker
from conformance.fuzz.targets import available

BATCH_CASES = 1000


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, type=click.Choice(list(available())))
@click.option("--first", default=0, show_default=True, help="The first seed.")
@click.option("--count", type=click.IntRange(min=1), help="How many seeds for each target. Default: its own number.")
@click.option("--jobs", type=click.IntRange(min=1), default=os.cpu_count(), help="Processes. Default: one a core.")
@click.option(
    "--resume",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keeps the counts as they come, and leaves out each batch that has passed by this file.",
)
def main(targets, first, count, jobs, resume):
    batches = batches_of(targets or list(available()), first, count)
    tallies = passed_in(resume)
    waiting = [batch for batch in batches if batch not in tallies]
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(jobs, initializer=start_worker) as pool:
        running = pool.map(partial(run_batch, scratch=scratch), waiting)
        with click.progressbar(running, length=len(waiting), label="Batches", file=sys.stderr) as tracked:
            try:
                for tally in tracked:
                    tallies[tally.batch] = tally
                    keep(tally, resume)
            except BrokenProcessPool:
                unfinished = [batch for batch in waiting if batch not in tallies]
                raise click.ClickException(f"a case crashed its process, in or soon after {unfinished[0]}") from None
    finished = [tallies[batch] for batch in batches]
    print_counts(finished)
    print_faults(finished)
    sys.exit(any(tally.failed for tally in finished))


def batches_of(targets, first, count):
    """The targets take turns, so that a campaign which is stopped early has tried them all."""
    batches = []
    for name, target in available().items():
        end = first + (count or target.cases) if name in targets else first
        batches += [Batch(name, start, min(BATCH_CASES, end - start)) for start in range(first, end, BATCH_CASES)]
    return sorted(batches, key=lambda batch: batch.first)


def passed_in(path):
    rows = map(json.loads, path.read_text().splitlines()) if path and path.exists() else ()
    tallies = (Tally(Batch(*batch), *counts) for batch, *counts in rows)
    return {tally.batch: tally for tally in tallies if not tally.failed}


def keep(tally, path):
    if path:
        with path.open("a") as file:
            print(json.dumps(tally), file=file)


def print_counts(tallies):
    def row(heading, members):
        cases, accepted = sum(each.batch.count for each in members), sum(each.accepted for each in members)
        failed, seconds = sum(each.failed for each in members), sum(each.seconds for each in members)
        print(f"{heading:20} {cases:>9,} {accepted / cases:>9.0%} {failed:>7,} {1000 * seconds / cases:>10.2f}")

    print(f"{'target':20} {'cases':>9} {'accepted':>9} {'failed':>7} {'ms a case':>10}")
    for target in dict.fromkeys(tally.batch.target for tally in tallies):
        row(target, [tally for tally in tallies if tally.batch.target == target])
    row("all", tallies)


def print_faults(tallies):
    kinds = {}
    for tally in tallies:
        for fault in tally.faults:
            kinds.setdefault((tally.batch.target, fault.partition(": seed")[0]), fault)
    for (target, _), fault in sorted(kinds.items()):
        print(f"{target}: {fault}")


if __name__ == "__main__":
    main()
