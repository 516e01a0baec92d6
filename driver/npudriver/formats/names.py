"""The file that keeps operations' names beside an assembled stream, whose bytes have no room for them."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from npudriver import files
from npudriver.errors import Error
from npudriver.formats.bundle import read_label
from npudriver.program import NpuNode, Program

FORMAT, VERSION = "npusim-names", 1


def path_beside(stream_file: Path) -> Path:
    return stream_file.with_name(f"{stream_file.name}.names.json")


def _digest(node: NpuNode) -> str:
    return hashlib.sha256(node.payload.stream).hexdigest()


def to_bytes(node: NpuNode) -> bytes:
    labels = {offset: vars(label) for offset, label in node.labels.items()}
    return json.dumps({"format": FORMAT, "version": VERSION, "sha256": _digest(node), "labels": labels}).encode()


def describes(stream_file: Path, stream: bytes) -> bool:
    """Whether these bytes were assembled as a stream, which makes them one however odd they are."""
    path = path_beside(stream_file)
    return os.path.isfile(path) and hashlib.sha256(stream).hexdigest().encode() in files.read_bytes(path)


def with_names(program: Program, stream_file: Path) -> Program:
    """Names that were written for other bytes are left out."""
    path = path_beside(stream_file)
    if not os.path.isfile(path):
        return program
    try:
        stored = json.loads(files.read_text(path))
        if (stored["format"], stored["version"]) != (FORMAT, VERSION):
            raise ValueError
        labels = {int(offset): read_label(entry) for offset, entry in stored["labels"].items()}
        digest = stored["sha256"]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise Error(f"{path.name} is not a file of names of version {VERSION}; assemble again, or delete it") from None
    return program.with_npu_nodes(lambda node: replace(node, labels=labels) if _digest(node) == digest else node)
