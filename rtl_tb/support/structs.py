"""The packed structs of the RTL's packages, which a simulator shows only as numbers."""

import re
from functools import cache
from typing import NamedTuple

from rtl_tb.support import tools

STRUCT = re.compile(r"typedef struct packed \{(?P<body>[^}]*)\} (?P<name>\w+);")
_MEMBER = re.compile(r"(?P<type>\w+) *(?:\[(?P<top_bit>\d+):0\])? +(?P<name>\w+)")
_BODIES = {
    struct["name"]: struct["body"]
    for path in tools.RTL.glob("*_pkg.sv")
    for struct in STRUCT.finditer(tools.code_of(path))
}


class Member(NamedTuple):
    name: str  # dotted, if it lies in a nested struct
    low_bit: int
    width: int


@cache
def members(struct):
    """From the lowest bit up."""
    found, low_bit = [], 0
    for name, width in reversed(list(_widths(struct))):
        found.append(Member(name, low_bit, width))
        low_bit += width
    return tuple(found)


def unpack(struct, bits):
    return {member.name: (bits >> member.low_bit) % (1 << member.width) for member in members(struct)}


def pack(struct, values):
    """Needs a value for each member, and for nothing else."""
    bits = sum(int(values[member.name]) << member.low_bit for member in members(struct))
    assert unpack(struct, bits) == values, f"{struct} cannot hold {values}"
    return bits


def _widths(struct, prefix=""):
    for declaration in _BODIES[struct].split(";")[:-1]:
        member = _MEMBER.fullmatch(declaration.strip())
        assert member, f"cannot read {declaration.strip()!r} in {struct}"
        if member["type"] == "logic":
            yield prefix + member["name"], int(member["top_bit"] or 0) + 1
        else:
            yield from _widths(member["type"], f"{prefix}{member['name']}.")
