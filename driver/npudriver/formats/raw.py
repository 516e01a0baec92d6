"""A payload or a bare stream, which comes with no memory and no tensors."""

from collections.abc import Mapping, Sequence

from npudriver.isa.registers import REGIONS
from npudriver.npus import Npu
from npudriver.payload import MAGICS, Payload, read_payload, target_npu
from npudriver.program import Graph, Label, Memory, NpuNode, Program, Region, Role

_ROLES: dict[int, Role] = {0: "constants", 2: "fast"}  # Vela's numbering; every other region is arena


def role_of(region: int) -> Role:
    return _ROLES.get(region, "arena")


def read_stream(data: bytes, name: str, npu: Npu | None) -> Program:
    """Takes the bytes on trust. `bare_stream` says whether they are a stream."""
    payload = read_payload(data) if data[:4] in MAGICS else Payload(data)
    return program_of_streams([bare_node(name, payload)], target_npu([payload], npu))


def bare_node(name: str, payload: Payload, labels: Mapping[int, Label] | None = None) -> NpuNode:
    return NpuNode(name, payload, {number: Region(number) for number in range(REGIONS)}, labels=labels or {})


def program_of_streams(nodes: Sequence[NpuNode], npu: Npu) -> Program:
    memories = tuple(Memory(role_of(number)) for number in range(REGIONS))
    return Program(npu, (Graph(nodes[0].name, (), (), tuple(nodes)),), (), memories)
