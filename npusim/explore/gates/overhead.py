"""The SRAM that TFLite Micro takes for itself, which a run's figures leave out."""

from functools import lru_cache

from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE
from npusim.compiler.in_memory import name_of
from npusim.deployment.deploying import Deployment
from npusim.deployment.placing import needs_of
from npusim.result import Result
from npusim.views.memories import is_in_sram


def overhead_in_sram(result: Result, deployment: Deployment) -> int:
    """Its records, its kernels' scratch and the model's state. It is 0 if that is elsewhere, or cannot be known."""
    from npusim.debug.emitting.emission import tflite_of

    is_elsewhere = any(use.role == "arena" and not is_in_sram(result, use) for use in result.memories)
    if is_elsewhere or deployment.config.delegate is not None:
        return 0
    try:
        whole = _largest_arena(tflite_of(deployment.program, name_of(deployment.model)))
    except (Error, *DAMAGE, ZeroDivisionError):
        return 0
    return max(0, whole - needs_of(deployment.program)["arena"])


@lru_cache(maxsize=1)  # a run's gate and its advice each ask
def _largest_arena(tflite: bytes) -> int:
    from npusim.debug.emitting.arena import arenas_of
    from npusim.debug.emitting.model import read_model

    return max(arena.size for arena in arenas_of(read_model(tflite)).values())
