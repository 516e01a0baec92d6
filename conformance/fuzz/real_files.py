"""Cases from the small programs and firmware in the folder that NPUSIM_DATA names."""

import os
from functools import partial
from pathlib import Path

from conformance.fuzz.containers import read_model
from tests.driver.samples import saved
from tests.fuzz.damage import by_byte, by_field

SUFFIXES = (".pte", ".bpte", ".elf", ".a", ".img")
MOST_BYTES = 200_000
TABLE_BYTES = 4096  # a file's tables are near one of its ends


def paths():
    folder = os.environ.get("NPUSIM_DATA")
    found = sorted(Path(folder).rglob("*")) if folder else []
    return [path for path in found if path.suffix in SUFFIXES and path.stat().st_size <= MOST_BYTES]


def real_files(folder):
    seeds = [path.read_bytes() for path in paths()]

    def make(rng):
        seed = rng.choice(seeds)
        span = rng.choice((range(len(seed))[:TABLE_BYTES], range(len(seed))[-TABLE_BYTES:]))
        return partial(
            read_model, saved(folder, by_field(rng, seed, span) if rng.random() < 0.8 else by_byte(rng, seed))
        )

    return make
