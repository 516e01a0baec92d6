"""Cases for ExecuTorch's programs, and for what an export or `npusim compile` leaves beside them."""

import io
import json
import shutil
import zipfile
from functools import partial
from unittest import mock

import numpy as np

from npudriver.formats.bundle import MANIFEST
from npusim.compiler.executorch.debug_dump import read_dump
from npusim.compiler.executorch.from_record import names_from_record
from npusim.compiler.loading import load
from tests.compiler import exports
from tests.driver.executorch import examples, programs
from tests.driver.formats import test_pte
from tests.driver.samples import saved
from tests.fuzz.damage import ODD_VALUES, by_binary, by_byte, by_field, by_text, value_damage
from tests.fuzz.uses import uses_of
from tests.test_samples import VERSION_2

USED_SHARE = 0.05  # of the cases go on to a use of the program, which takes far longer than reading it


def read_and_perhaps_used(rng, path):
    return rng.choice(uses_of(path)) if rng.random() < USED_SHARE else partial(load, path)


def _in_its_tables(rng, data):
    """Most of the damage goes before the delegate's data, where any change to a weight would be accepted."""
    if rng.random() < 0.3:
        return by_binary(rng, data)
    return by_field(rng, data, range(data.index(b"vela_bin_stream")))


def _with_changed_values(rng, methods):
    """The FlatBuffer is written from the changed values, so all its offsets are right."""
    write = programs.flatbuffer

    def write_changed(root, identifier):
        return write(value_damage(root, (b"", [], {}))(rng), identifier)

    with mock.patch.object(programs, "flatbuffer", write_changed):
        return programs.program(*methods)


def pte_files(folder):
    methods = (examples.flipper(), examples.accumulator())
    seeds = [examples.two_methods(), test_pte.LAYOUTS["segments"](), test_pte.LAYOUTS["four dimensions"]()]

    def make(rng):
        data = _with_changed_values(rng, methods) if rng.random() < 0.1 else _in_its_tables(rng, rng.choice(seeds))
        return read_and_perhaps_used(rng, saved(folder, data))

    return make


def ptd_files(folder):
    method = programs.Method()
    image = method.tensor(examples.IMAGE, "int8", programs.CHANNELS_LAST)
    method.inputs, method.outputs = [image], [*examples.delegated(method, image, image), method.external("b", (2, 2))]
    path = saved(folder, programs.program(method), "model.pte")
    seed = programs.data_file({"a": b"abcd", "b": np.ones((2, 2), np.float32)})

    def make(rng):
        saved(folder, by_binary(rng, seed), "model.ptd")
        return read_and_perhaps_used(rng, path)

    return make


def bundled_programs(folder):
    program, values = test_pte.LAYOUTS["six dimensions"](), np.zeros((1, 2), np.int8)
    seed = programs.bundled(program, forward=[([values, 3], [values.astype(np.float32)])] * 2)
    start = seed.index(program)
    around = [*range(start), *range(start + len(program), len(seed))]

    def make(rng):
        data = by_field(rng, seed, around) if rng.random() < 0.8 else by_byte(rng, seed)
        return read_and_perhaps_used(rng, saved(folder, data))

    return make


def etrecords(folder):
    program, seed = load(exports.pte(exports.block("first", 1))), exports.etrecord("first")
    with zipfile.ZipFile(io.BytesIO(seed)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    odd = (*ODD_VALUES, "node1", "node5", "x", "EthosUBackend", "a.add.b", {"as_graph": {}}, {"as_tensors": [{}]})
    trees = {name: value_damage(json.loads(text), odd) for name, text in members.items() if text.startswith(b"{")}
    directory = range(seed.index(b"PK\1\2"), len(seed))

    def make(rng):
        if rng.random() < 0.3:
            data = by_field(rng, seed, directory)
        else:  # zipped again, so that its checksums are right
            (name,) = rng.choices(list(trees), [len(members[name]) + 1000 for name in trees])
            data = exports.zipped(members | {name: json.dumps(trees[name](rng))})
        return partial(names_from_record, program, saved(folder, data, "etrecord.bin"))

    return make


def tosa_dumps(folder):
    """The modules' names are in the operators' locations, or else in debug.json."""
    located, graph = exports.pool_alone("pool"), exports.LocatedGraph(has_locations=False)
    plain = graph.model(graph.pool(graph.input("x", exports.SHAPE, "int8"), "max_pool"))
    events = value_damage(graph.events, ODD_VALUES)

    def read(path):
        assert all(isinstance(module, str) for module in read_dump(path).modules.values())

    def make(rng):
        saved(folder, json.dumps(events(rng)).encode(), "debug.json")
        data = plain if rng.random() < 0.3 else by_binary(rng, rng.choice((located, plain)))
        return partial(read, saved(folder, data, "out.tosa"))

    return make


def bundles(folder):
    shutil.unpack_archive(VERSION_2 / "methods_bundle.zip", folder)
    text = (folder / MANIFEST).read_text()
    odd = (*ODD_VALUES, "S3", "M8[s]", "(2,)i1", "c8", ">i2", "cmdstream.bin", "tensors", {"tensor": 1}, {"float": "x"})
    manifest = value_damage(json.loads(text), odd)

    def make(rng):
        saved(folder, by_text(rng, text) if rng.random() < 0.15 else json.dumps(manifest(rng)).encode(), MANIFEST)
        return read_and_perhaps_used(rng, folder)

    return make
