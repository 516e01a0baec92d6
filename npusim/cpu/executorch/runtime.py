"""Has ExecuTorch's own runtime run a kernel. That is in the worker process, so this one never imports torch."""

from collections.abc import Mapping, Sequence

import numpy as np

from npudriver import limits
from npudriver.errors import Error
from npudriver.executorch import Call, Storage
from npudriver.program import CpuNode, Tensor
from npusim.cpu.executorch import RUNTIME
from npusim.cpu.executorch.single_call import METHOD, SingleCall
from npusim.cpu.worker import Message, seconds_for, shared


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
    request = {"interpreter": RUNTIME, "kernel": f"{node.operator}.{call.overload}".rstrip("."), "method": METHOD}
    try:
        with shared.lock:
            return list(shared.worker().ask(Message(request, [program]), seconds))
    except Error as error:
        raise Error(f"{RUNTIME} {error}") from None
