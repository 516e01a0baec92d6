"""Finds the model that a user means, wherever in a file it lies."""

from dataclasses import replace
from pathlib import Path

from npudriver.errors import Error
from npudriver.formats import firmware, image
from npudriver.formats.found import Found, pick, without_copies
from npudriver.formats.mistakes import is_never_an_image, mistake_in
from npudriver.npus import Npu


def find_model(data: bytes, path: Path, choice: str, npu: Npu | None) -> Found:
    """`data` is the file at `path`, and `choice` what followed its name. With no model in it, it comes back whole."""
    models = without_copies(_models_in(data, path, choice))
    model = pick(models, choice, npu) if models else Found(data)
    if model.damage:
        raise Error(f"{model.place}: {model.damage}" if model.offsets else model.damage)
    if model.offsets and not model.note:
        return replace(model, note=f"the model is the {len(model.data):,} bytes found {_where(model)}")
    return model


def _where(model: Found) -> str:
    return f"as {model.place}" if model.names else model.place


def _models_in(data: bytes, path: Path, choice: str) -> list[Found]:
    if firmware.is_records(data):
        if models := firmware.models_in_records(data):
            return models
        raise Error("no model was found in this image; is it flashed apart, or compressed?")
    if is_never_an_image(data):
        raise Error(mistake_in(data))
    models = firmware.models_in_object(data) if firmware.is_object(data) else image.models_in(data)
    # An image may start as anything does, so a whole model in it counts for more than its first bytes.
    if any(not model.damage for model in models):
        return models
    cause = mistake_in(data)
    if models and (not cause or firmware.is_object(data)):
        return models
    if stream := image.stream_in(data):
        return [stream]
    if cause:
        raise Error(cause)
    from npudriver.formats import c_array, c_source  # their patterns are slow to compile

    return c_source.models_in(data, path, choice) if c_array.is_text(data) else []
