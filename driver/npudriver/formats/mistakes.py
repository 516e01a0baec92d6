"""Files that people bring by mistake, known by how they start or end."""

import re

EXTERNAL_DATA = b"FT01"  # the identifier of a .ptd file, which may hold payloads
_PADDING_BYTES = 64  # more zeros than alignment explains
_NEWER_EXECUTORCH = rb"(?s:..)\0\0(ET(1[3-9]|[2-9]\d)|BP(09|[1-9]\d))"
_CAUSES = {
    rb"\Z": "the file is empty",
    rb"\0++\Z": "the file holds only zeros; did its download finish?",
    rb"\xff++\Z": "the file holds only 0xFF, as erased flash does",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the file itself; run 'git lfs pull'",
    rb"(?i:<!doctype html|<html|<head|<!--)": "it is a saved web page, not a model; download the raw file",
    rb"<\?xml|<debug|<Error": "it is an XML document, such as a debug database or a server's refusal, not a model",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16 text; save a C array as UTF-8, and copy a model as binary",
    rb'\{\s*"': "it is JSON, not a model; a trace is for 'npusim plot' and 'npusim diff'",
    rb"\x89HDF": "it is a Keras HDF5 model; convert it to a quantised .tflite",
    rb"\x08[\x03-\x0f]\x12": "it is an ONNX model; convert it to a quantised .tflite or to TOSA",
    rb"\x80[\x02-\x05][\x8a\x95}c]": "it is a pickle, such as a PyTorch checkpoint; export a .pte or a .tflite",
    rb"\x93NUMPY|\x89PNG|\xff\xd8\xff": "it is an array or an image, not a model; give it with --input",
    rb"\x7fELF|!<arch>\n": "no model was found in this firmware; is it flashed apart, compressed, or built with -flto?",
    rb"!<thin>\n": "it is a thin archive, which only names its members; give the object file that holds the model",
    rb"UF2\nWQ]\x9e": "it is a UF2 image; give the .elf or .bin that it was made from",
    rb"\x1f\x8b": "it is a gzip archive; unpack it first",
    _NEWER_EXECUTORCH: "it is an ExecuTorch program of a newer schema than npusim reads; upgrade npusim",
    rb"(?s:....%s)" % EXTERNAL_DATA: "it holds an ExecuTorch program's external data; give the .pte",
}


def is_never_an_image(data: bytes) -> bool:
    """Such a file may hold streams, which must not be run as if they were the model."""
    return data[4:8] == EXTERNAL_DATA or bool(re.match(_NEWER_EXECUTORCH, data))


def mistake_in(data: bytes) -> str | None:
    start = re.match(rb"(\xef\xbb\xbf)?\s*", data)
    positions = {0, start.end() if start else 0}
    return next((why for form, why in _CAUSES.items() for at in positions if re.compile(form).match(data, at)), None)


def unfilled_end(data: bytes) -> str:
    """A hint to add to a refusal. Some programs make a whole file of zeros, and fill it as they download."""
    zeros = len(data) - len(data.rstrip(b"\0"))
    is_suspect = max(_PADDING_BYTES, len(data) // 8) <= zeros < len(data)
    return f" (its last {zeros:,} bytes are zeros, as in a truncated download)" if is_suspect else ""


def fades_into_zeros(stream: bytes) -> bool:
    """A word of zeros is an OP_STOP, so such a stream would run, and seem quick. Zeros after a real one are padding."""
    end = -(-len(stream.rstrip(b"\0")) // 4) * 4
    return len(stream) - end >= _PADDING_BYTES and any(stream[max(end - 4, 0) : end][:2])
