"""Reading and writing whole files, with errors that name the cause and no half-written result."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from npudriver import limits
from npudriver.errors import Error

PathLike = str | os.PathLike[str]


def split_path(path: PathLike) -> tuple[Path, str]:
    """FILE:NAME picks one part of a file. Any other path comes back with no name."""
    text = os.fspath(path)
    if not os.path.exists(text):
        for colon in re.finditer(":(?=.)", text):  # the file's name may hold colons, and so may a C++ symbol
            if os.path.isfile(text[: colon.start()]):
                return Path(text[: colon.start()]), text[colon.end() :]
    return Path(path), ""


def read_bytes(path: PathLike) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            limits.require_within(size, limits.FILE_BYTES, f"the size of {path} in bytes")
            data = file.read(size or limits.FILE_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise Error(f"cannot read {os.fspath(path)!r}: its name has a character that no file's can have") from None
    limits.require_within(len(data), limits.FILE_BYTES, f"the number of bytes read from {path}")
    return data


def read_text(path: PathLike) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text; save it as UTF-8") from None


def require_writable(path: PathLike) -> None:
    """Refuses now what would otherwise be refused only after a long run."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise Error(f"cannot write {path}: it is a folder")
    nearest = next(folder for folder in target.parents if folder.exists())
    if not target.exists() and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Error(f"cannot write {path}: {nearest} is not a folder that can be written to")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a temporary name beside `path`, which replaces `path` only if the block finishes."""
    given, target = Path(path), Path(os.path.realpath(path))  # a link stays a link
    try:
        if given.is_char_device() or given.is_fifo():  # /dev/stdout and the like must not be renamed over
            yield given
            return
        if target.is_dir():
            raise Error(f"cannot write {path}: it is a folder")
        temporary = target.with_name(f".{os.urandom(6).hex()}{given.suffix}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from None


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Replaces the files only once all of them are on disk."""
    with ExitStack() as stack:
        for path, data in contents.items():
            stack.enter_context(replacing(path)).write_bytes(data)


def write_text(path: PathLike, text: str) -> None:
    write_files({Path(path): text.encode()})
