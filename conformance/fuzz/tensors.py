"""Cases for a run's inputs, its labels and the outputs that are expected of it."""

import io
import struct
import zlib
from functools import partial

import numpy as np
from PIL import Image

from npudriver.program import Quantization, Tensor
from npusim.explore.classes.classifier import classifier_of
from npusim.explore.classes.truths import truths_of
from npusim.inputs.expected import read_expected
from npusim.inputs.labels import read_labels
from npusim.inputs.samples import Samples
from tests.driver.samples import saved
from tests.fuzz.damage import by_binary, by_byte, by_text
from tests.fuzz.test_readers import C_WORDS

INT8, FLOAT = np.dtype("i1"), np.dtype("f4")
PICTURE_INPUTS = (
    Tensor("rgb", (1, 4, 5, 3), INT8, Quantization(1 / 255, -128)),
    Tensor("grey", (1, 1, 4, 5), FLOAT),
    Tensor("wide", (4, 5), np.dtype("i2"), Quantization(1e-4, 0)),
)
SMALL_TENSORS = (
    Tensor("bytes", (1, 2, 2), INT8, Quantization(0.5, 3)),
    Tensor("reals", (1, 2, 2), FLOAT),
    Tensor("turned", (1, 2, 2), np.dtype("i4"), dim_order=(0, 2, 1)),
)
SCORES = Tensor("scores", (1, 3), INT8)
LABEL_FILES = (
    ("labels.txt", "cat\ndog\nred fox\n"),
    ("labels.txt", "n02123045 cat, tabby\nn02084071 dog\nn02119022 red fox\n"),
    ("labels.csv", 'id,name\n1,cat\n2,"dog"\n3,red fox\n'),
    ("labels.csv", "Animals\nname;note;index\ncat;;0\ndog;a;1\nred fox;b;2.0\n"),
    ("labels.txt", "{0: 'cat',\n 1: 'dog',\n 2: 'red fox'}\n"),
    ("labels.json", '{"0": ["n02123045", "cat"],\n"1": "dog",\n"2": "red fox"}\n'),
    ("labels.json", '["cat",\n"dog",\n"red fox"]\n'),
)
SAMPLE_TABLES = (
    "a.npy,cat\nb.npy,dog\n",
    "Test set\nfile;note;label\na.npy;x;0\nb.npy;y;2.0\n",
    "a.npy,3,0\nb.npy,3,2\n",
    ",a,b,c,d,label\n0,1,2,3,4,cat\n1,-5,6,7,8,red fox\n",
    "label\ta\tb\tc\td\n1\t0.5\t2\t3\t4\n",
)
PNG_START = 8  # bytes before the first chunk


def _encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def _chunks(png):
    at = PNG_START
    while at < len(png):
        length, kind = struct.unpack_from(">I4s", png, at)
        yield kind, png[at + 8 : at + 8 + length]
        at += length + 12


def _with_changed_chunk(rng, png):
    """Its length and its checksum are right, and its pixels are deflated again."""
    chunks = list(_chunks(png))
    at = rng.randrange(len(chunks))
    kind, content = chunks[at]
    if rng.random() < 0.15:
        kind = rng.choice((b"tRNS", b"PLTE", b"iCCP", b"zTXt", b"eXIf", b"acTL", b"fcTL", b"gAMA", b"pHYs", b"IHDR"))
        chunks.insert(at, (kind, by_byte(rng, content)))
    elif kind == b"IDAT":
        chunks[at] = kind, zlib.compress(by_byte(rng, zlib.decompress(content)))
    else:
        chunks[at] = kind, by_byte(rng, content)
    framed = (
        struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data)) for kind, data in chunks
    )
    return png[:PNG_START] + b"".join(framed)


def _read_samples(tensor, path):
    samples = Samples([tensor], path)
    for (array,) in samples:
        assert (array.shape, array.dtype) == (tensor.shape, tensor.dtype)
    return samples


def pictures(folder):
    image, exif = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 7, 3), np.uint8)), Image.Exif()
    exif[0x0112], exif[0x010F], exif[0x011A] = 6, "a camera", 72.0  # its orientation, its maker and its resolution
    deep = Image.fromarray(np.arange(0, 42_000, 1000, np.uint16).reshape(6, 7))
    kinds = (image, image.convert("LA"), image.convert("1"), image.quantize(4), deep)
    pngs = [_encoded(each, "PNG", exif=exif) for each in kinds]
    jpegs = [_encoded(image.convert(mode), "JPEG", exif=exif, optimize=True) for mode in ("RGB", "L", "CMYK")]
    jpegs.append(_encoded(image, "JPEG", progressive=True))

    def make(rng):
        is_png = rng.random() < 0.5
        data = _with_changed_chunk(rng, rng.choice(pngs)) if is_png else by_binary(rng, rng.choice(jpegs + pngs[:1]))
        return partial(_read_samples, rng.choice(PICTURE_INPUTS), saved(folder, data, "picture.png"))

    return make


def _npy(rng, tensor):
    """Its header is text, and says its own length."""
    shape = rng.choice((tensor.shape, tensor.shape, (2, *tensor.shape), tensor.shape[1:]))
    dtype = np.dtype(rng.choice((tensor.dtype, tensor.dtype, "u1", ">i2", "i8", "u8", "f2", "f8", "?")))
    header = f"{{'descr': '{dtype.str}', 'fortran_order': False, 'shape': {shape}, }}\n"
    words = (*"()[]", "True", "None", "O", "U", "V", "S", "c8", "M8", "L", "[('a', 'i1')]", "('i1', (2,))")
    text = by_text(rng, header, words) if rng.random() < 0.6 else header.encode()
    values = by_byte(rng, np.ones(shape, dtype).tobytes())
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text) % 65536) + text + values


def _tensor_file(rng, folder, tensor):
    way = rng.random()
    if way < 0.6:
        return saved(folder, _npy(rng, tensor), "tensor.npy")
    if way < 0.65:
        return saved(folder, by_byte(rng, bytes(tensor.nbytes)), "tensor.bin")
    kind = rng.choice(("int8_t", "uint8_t", "float", "double", "int32_t", "uint64_t"))
    return saved(folder, by_text(rng, f"const {kind} x[4] = {{\n1, 2,\n3, 100\n}};\n", C_WORDS), "tensor.h")


def input_files(folder):
    def make(rng):
        tensor = rng.choice(SMALL_TENSORS)
        return partial(_read_samples, tensor, _tensor_file(rng, folder, tensor))

    return make


def expected_outputs(folder):
    def read(path, tensor, count):
        assert read_expected([path], tensor, count).shape == (count, *tensor.shape)

    def make(rng):
        tensor = rng.choice(SMALL_TENSORS)
        return partial(read, _tensor_file(rng, folder, tensor), tensor, rng.choice((1, 1, 1, 2)))

    return make


def label_files(folder):
    def read(path):
        classifier = classifier_of([SCORES], read_labels(path))
        for number in range(classifier.class_count):
            assert number in classifier.labels.positions_of(classifier.name_of(number))

    def make(rng):
        name, text = rng.choice(LABEL_FILES)
        words = (*"[]{}():;", "\\ud800", "\\x00", "\\q", "None", "a.png", "background", "\u2028", "é")
        return partial(read, saved(folder, by_text(rng, text, words), name))

    return make


def sample_tables(folder):
    tensor = SMALL_TENSORS[0]
    for name in ("a.npy", "b.npy"):
        np.save(folder / name, np.ones(tensor.shape, tensor.dtype))
    classifier = classifier_of([SCORES], read_labels(saved(folder, LABEL_FILES[0][1].encode(), "labels.txt")))

    def read(path, tensor):
        samples = _read_samples(tensor, path)
        classes = truths_of(samples, classifier).classes
        assert len(classes) == len(samples) and set(classes) <= set(range(classifier.class_count))

    def make(rng):
        words = (*";|\t# ", "label", "y", "a.npy", "c.npy", "\r", "nan")
        path = saved(folder, by_text(rng, rng.choice(SAMPLE_TABLES), words), "table.csv")
        return partial(read, path, rng.choice(SMALL_TENSORS[:2]))

    return make
