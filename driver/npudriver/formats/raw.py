"""A payload or a bare stream, which comes with no memory and no tensors."""

from collections.abc import Mapping, Sequence

from npudriver.errors import Error, Fault
from npudriver.formats.payload import MAGICS, Payload, read_payload, target_npu
from npudriver.isa.registers import REGIONS
from npudriver.isa.stream import decode
from npudriver.npus import NPUS, Npu
from npudriver.program import Graph, Label, Memory, NpuStep, Program, Region, Role

_ROLES: dict[int, Role] = {0: "constants", 2: "fast"}  # Vela's numbering; every other region is arena


def looks_like_stream(data: bytes) -> bool:
    for npu in NPUS.values():
        try:
            return not next(decode(data, npu)).reserved_bits and any(data)
        except (Fault, StopIteration):
            continue
    return False


def read_stream(data: bytes, name: str, npu: Npu | None) -> Program:
    if data[:4] not in MAGICS and not looks_like_stream(data):
        raise Error(f"it is not a model, a driver payload or a command stream (it starts with {data[:8]!r})")
    payload = read_payload(data) if data[:4] in MAGICS else Payload(data)
    return program_of_streams([bare_step(name, payload)], target_npu([payload], npu))


def bare_step(name: str, payload: Payload, labels: Mapping[int, Label] | None = None) -> NpuStep:
    return NpuStep(name, payload, {number: Region(number) for number in range(REGIONS)}, labels=labels or {})


def program_of_streams(steps: Sequence[NpuStep], npu: Npu) -> Program:
    memories = tuple(Memory(_ROLES.get(number, "arena")) for number in range(REGIONS))
    return Program(npu, (Graph(steps[0].name, (), (), tuple(steps)),), (), memories)
