"""A model that was found in a file, and the choice among several."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from npudriver import payload
from npudriver.errors import ChoiceError, Error, choose
from npudriver.formats import vela_blocks
from npudriver.isa.identity import npu_with_config
from npudriver.npus import Npu

TFLITE, TOSA = b"TFL3", b"TOSA"  # which follow the offset of the root table
ZIP = b"PK\x03\x04"  # with which an .npz starts
_FLATBUFFERS = {TFLITE: ".tflite", b"ET12": ".pte", b"BP08": ".bpte", TOSA: "TOSA"}
_STARTS = {
    **dict.fromkeys(payload.MAGICS, "driver payload"),
    ZIP: ".npz",
    vela_blocks.FIRST_BLOCK: "ExecuTorch delegate",
}
_MOST_LISTED = 50


def container_of(data: bytes) -> str:
    """What the bytes' signature says that they are; empty if they have none."""
    return _FLATBUFFERS.get(data[4:8]) or next((kind for start, kind in _STARTS.items() if data.startswith(start)), "")


@dataclass(frozen=True)
class Found:
    data: bytes = field(repr=False)
    names: tuple[str, ...] = ()  # of the arrays or symbols that hold it, and of its member in an archive
    offsets: tuple[int, ...] = ()  # of each copy in a binary file
    condition: str = ""  # the #if that it depends on
    damage: str = ""  # why it cannot be used
    note: str = ""  # what a result should say of how it was found

    @property
    def npu(self) -> Npu | None:
        """The one that its first payload names."""
        with suppress(Error):
            for start in payload.starts_in(self.data):
                if (word := payload.config_word_of(self.data, start)) is not None:
                    return npu_with_config(word)
        return None

    @property
    def is_source(self) -> bool:
        return container_of(self.data) in (".tflite", "TOSA") and self.npu is None

    @property
    def place(self) -> str:
        name = [f"'{self.names[0]}'"] if self.names else []
        offsets = [f"at {' and '.join(map(hex, self.offsets[:4]))}"] if self.offsets else []
        return " ".join([*name, *offsets, *([f"under {self.condition}"] if self.condition else [])])

    def describe(self) -> str:
        place = self.place or "the whole file"
        if self.damage:
            return f"{place}, unusable: {self.damage}"
        kind, npu = container_of(self.data) or "command stream", self.npu
        if npu:
            kind = f"{kind} for {npu.name}"
        elif self.is_source:
            kind = f"source {kind}"
        return f"{place}, {len(self.data):,} bytes, {kind}"


def without_copies(models: Iterable[Found]) -> list[Found]:
    """Identical copies are one model, with all of their names and offsets."""
    merged: dict[object, Found] = {}
    for model in models:
        key = (model.damage, model.names, model.offsets, model.condition) if model.damage else model.data
        first = merged.setdefault(key, model)
        names, offsets = dict.fromkeys(first.names + model.names), dict.fromkeys(first.offsets + model.offsets)
        merged[key] = replace(first, names=tuple(names), offsets=tuple(offsets))
    return list(merged.values())


def pick(models: Sequence[Found], choice: str, npu: Npu | None) -> Found:
    """The model that the user's `choice` leaves, or that is the only one for `npu`."""
    left = _chosen(models, choice) if choice else list(models)
    if len(left) == 1:
        return left[0]
    built_for = [model.npu for model in left]
    if npu is not None and all(built_for) and npu not in built_for:
        raise _choice(models, left, f"none is for {npu.name}")
    fitting = [model for model, its_npu in zip(left, built_for, strict=True) if npu and its_npu == npu]
    # A source model suits any NPU, so it gives way only where an #if makes it the alternative.
    rivals = [model for model, its_npu in zip(left, built_for, strict=True) if not its_npu]
    if npu and not fitting and len(rivals) == 1 and rivals[0].is_source and not rivals[0].damage:
        # No compiled variant can run, which leaves the source model, if that is a variant too.
        fitting, rivals = rivals, [model for model in left if model is not rivals[0]]
    if len(fitting) == 1 and all(rival.condition not in ("", fitting[0].condition) for rival in rivals):
        note = f"of the file's {len(models)} models, {fitting[0].place} is the one for this NPU"
        return replace(fitting[0], note="; ".join(filter(None, (note, fitting[0].note))))
    ways = ["FILE:NUMBER"]
    if len({model.names[:1] for model in left}) > 1:
        ways.append("FILE:NAME" if any(model.offsets for model in left) else "FILE:ARRAY")
    if any(model.offsets for model in left):
        ways.append("FILE:OFFSET")
    npu_decides = npu is None and any(built_for) and len(set(built_for)) > 1 and all(each.condition for each in rivals)
    with_npu = ", or with --npu" if npu_decides else ""
    raise _choice(models, left, f"pick one as {' or '.join(ways)}{with_npu}")


def _chosen(models: Sequence[Found], choice: str) -> list[Found]:
    if re.fullmatch(r"\d{1,9}", choice):
        left = list(models[int(choice) : int(choice) + 1])
    elif re.fullmatch(r"0[xX][\da-fA-F]{1,16}", choice):
        left = [model for model in models if int(choice, 16) in model.offsets]
    else:
        names = [name for model in models for name in model.names]
        with suppress(Error):
            choice = choice if choice in names else choose(choice, names, "name")
        left = [model for model in models if choice in model.names]
    if not left:
        raise _choice(models, models, f"none is '{choice}'")
    return left


def _choice(models: Sequence[Found], left: Sequence[Found], remedy: str) -> ChoiceError:
    listed = {id(model) for model in left[:_MOST_LISTED]}
    lines = [f"[{number}] {model.describe()}" for number, model in enumerate(models) if id(model) in listed]
    lines += [f"and {len(left) - len(listed)} more"] if len(left) > len(listed) else []
    count = "1 model" if len(left) == 1 else f"{len(left)} models"
    return ChoiceError(f"it holds {count}{' of that name' if len(left) < len(models) else ''}; {remedy}:", *lines)
