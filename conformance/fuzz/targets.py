"""What the campaign damages, and how many cases each gets. Slow readers get fewer."""

from collections.abc import Callable
from typing import NamedTuple

from conformance.fuzz import containers, executorch, measurements, real_files, registers, systems, tensors


class Target(NamedTuple):
    """`prepare(folder)` builds the sound files and returns `make`. `make(rng)` damages one, and returns its use."""

    prepare: Callable
    cases: int


TARGETS = {
    "elf": Target(containers.elf_files, 25_000),
    "boot-image": Target(containers.boot_images, 20_000),
    "library": Target(containers.libraries, 20_000),
    "flash-image": Target(containers.flash_images, 40_000),
    "hex-records": Target(containers.hex_records, 50_000),
    "bare-stream": Target(containers.bare_streams, 30_000),
    "c-source": Target(containers.c_sources, 50_000),
    "incbin": Target(containers.included_files, 30_000),
    "eon": Target(containers.eon_sources, 10_000),
    "pte": Target(executorch.pte_files, 40_000),
    "ptd": Target(executorch.ptd_files, 10_000),
    "bundled-program": Target(executorch.bundled_programs, 15_000),
    "etrecord": Target(executorch.etrecords, 20_000),
    "tosa-dump": Target(executorch.tosa_dumps, 30_000),
    "bundle": Target(executorch.bundles, 25_000),
    "board-file": Target(systems.board_files, 40_000),
    "vela-ini": Target(systems.vela_files, 20_000),
    "fvp-parameters": Target(systems.fvp_parameters, 30_000),
    "measurement-table": Target(measurements.measurement_tables, 40_000),
    "serial-log": Target(measurements.serial_logs, 60_000),
    "trace": Target(measurements.traces, 10_000),
    "sweep-store": Target(measurements.sweep_stores, 20_000),
    "picture": Target(tensors.pictures, 60_000),
    "input-file": Target(tensors.input_files, 50_000),
    "expected-output": Target(tensors.expected_outputs, 50_000),
    "label-file": Target(tensors.label_files, 60_000),
    "sample-table": Target(tensors.sample_tables, 45_000),
    "registers": Target(registers.with_a_stream, 70_000),
    "registers-bad-stream": Target(registers.with_a_spoilt_stream, 30_000),
}
REAL_FILES = {"real-file": Target(real_files.real_files, 5_000)}  # on top of the million


def available():
    return TARGETS | (REAL_FILES if real_files.paths() else {})
