"""Tells a source model from a compiled one."""

from functools import lru_cache
from typing import TYPE_CHECKING

from npudriver.formats.found import TFLITE, TOSA

if TYPE_CHECKING:
    from npudriver.formats.tflite import TfliteModel


def is_source(data: bytes) -> bool:
    return data[4:8] == TOSA or (data[4:8] == TFLITE and not tflite_model(data).is_compiled)


@lru_cache(maxsize=1)  # compiling a model, naming its layers and advising on it each ask
def tflite_model(data: bytes) -> "TfliteModel":
    """It is shared, so it is only to be read. To make its `program` would change it."""
    from npudriver.formats.tflite import TfliteModel  # the schema is slow to import

    return TfliteModel(data)
