"""Has ExecuTorch's own runtime run a kernel. That is in the worker process, so this one never imports torch."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from npudriver import limits
from npudriver.errors import Error
from npudriver.executorch import Call, Storage
from npudriver.program import CpuNode, Tensor
from npusim.cpu.executorch import RUNTIME
from npusim.cpu.executorch.single_call import METHOD, SingleCall
from npusim.cpu.worker import Message, seconds_for, shared

_LOG_ENTRY = re.compile(r"\[\w+\.(?:cpp|h):\d+\]")


def run_on_runtime(
    node: CpuNode,
    call: Call,
    values: Mapping[int, np.ndarray],
    tensors: Sequence[Tensor],
    storage: Mapping[int, Storage],
) -> list[np.ndarray]:
    program = np.frombuffer(SingleCall(values, tensors, storage).program(node, call), np.uint8)
    limits.require_within(len(program), limits.REGION_BYTES, "the size of its operands in bytes")
    seconds = seconds_for(sum(operand.size for operand in values.values()))
    request = {"interpreter": RUNTIME, "kernel": node.full_operator, "method": METHOD}
    try:
        with shared.lock:
            return list(shared.worker().ask(Message(request, [program]), seconds))
    except Error as error:
        raise Error(f"{RUNTIME} {_first_complaint(str(error))}") from None


def _first_complaint(text: str) -> str:
    """The runtime logs the check that failed, and then each caller. Each entry starts with a [file:line]."""
    start, *entries = _LOG_ENTRY.split(text)
    return f"refuses it, so a device's may too: {entries[0].strip()}" if entries else start
