"""Keeps object code on disk: beside the package, or in the user's cache if the package is read-only."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from npudriver import files
from npudriver.errors import Error

_BESIDE_THE_PACKAGE = Path(__file__).parent / "__pycache__"
_DIGEST_BYTES = hashlib.sha256().digest_size


def find(name: str) -> bytes | None:
    """An entry starts with a digest of its code, because damaged code must never run."""
    for folder in _folders():
        with suppress(OSError):
            entry = (folder / name).read_bytes()
            digest, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
            if hashlib.sha256(code).digest() == digest:
                return code
    return None


def keep(name: str, code: bytes) -> None:
    """If no folder can be written, the next run compiles the code again."""
    for folder in _folders():
        with suppress(Error):
            files.write_files({folder / name: hashlib.sha256(code).digest() + code})
            return


def _folders() -> Iterator[Path]:
    yield _BESIDE_THE_PACKAGE
    import platformdirs  # few runs get this far

    yield Path(platformdirs.user_cache_dir("npusim"), "kernels")
