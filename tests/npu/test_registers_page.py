"""docs/reference/registers.md against the tables and the peripheral."""

import re
from pathlib import Path

import pytest

from npudriver.isa import pmu, registers
from npudriver.npus import NPUS
from npusim.hw.pmu_events import known_events, why_unknown
from tests.npu.bench import scripted

PAGE = (Path(__file__).parents[2] / "docs/reference/registers.md").read_text()
TABLES = [re.findall(r"(?m)^\| `(\w+)` \| (\w+) \| (.+?) \| (.+) \|$", table) for table in PAGE.split("\n\n")]
HOST, MONITOR, PORTS, COUNTED, NOT_KNOWN = filter(None, TABLES)
WORDS = {"QBASE": 2, "AXI_LIMIT": 4, "MEM_ATTR": 4, "BASEP": 16, "PMCCNTR": 2}

every_npu = pytest.mark.parametrize("npu", NPUS.values(), ids=NPUS)


def numbers(table, npu):
    own = [row for row in table if row[2] == "All" or npu.family.name.upper() in row[2]]
    return {name: int(number, 0) for name, number, _, _ in own}


def events(table, npu):
    found = {}
    for name, number in numbers(table, npu).items():
        if name.startswith("PORT_"):
            found |= {name.replace("PORT", port): first + number for port, first in numbers(PORTS, npu).items()}
        elif name.endswith("n"):
            found |= {f"{name[:-1]}{decoder}": number + decoder for decoder in range(4)}
        else:
            found[name] = number
    return found


@every_npu
def test_the_page_lists_the_registers_that_answer(npu):
    layout = pmu.pmu_of(npu)
    for name, offset in numbers(HOST, npu).items():
        entry = registers.AXI_PORT.get(name.removeprefix("AXI_").lower()) or getattr(registers, name)
        assert (entry[0] if isinstance(entry, tuple) else entry).offset == offset
    assert numbers(MONITOR, npu) == pmu.OFFSETS

    firsts = numbers(HOST, npu) | {name: layout.base + offset for name, offset in numbers(MONITOR, npu).items()}
    words = WORDS | dict.fromkeys(("PMEVCNTR", "PMEVTYPER"), layout.counters)
    listed = {first + 4 * word for name, first in firsts.items() for word in range(words.get(name, 1))}
    refusals = []
    device = scripted(npu.name, on_unmodelled=refusals.append)
    for offset in range(0, 0x2000, 4):
        refusals.clear()
        device.write(offset, 0)
        assert bool(refusals) == (offset not in listed), hex(offset)


@every_npu
def test_the_page_lists_every_event_and_says_which_are_known(npu):
    counted, not_known, table = events(COUNTED, npu), events(NOT_KNOWN, npu), pmu.pmu_of(npu).events
    assert counted | not_known == table
    assert len(counted) + len(not_known) == len(set(table.values())) == (171 if npu.is_u85 else 74)

    def is_hidden(event):
        if not (port := re.match(r"(SRAM|EXT)(\d)", event)):
            return False
        if event.endswith("ENABLED_CYCLES"):
            return int(port[2]) >= npu.ports(port[1].lower())
        return port[0] != "EXT0" or npu.macs > 512

    assert set(known_events(npu)) == {event for event in counted if not is_hidden(event)}


def test_the_page_gives_the_reasons_that_the_errors_give():
    for name, _, family, written in NOT_KNOWN:
        if written != "The same.":
            reason = written
        npu = NPUS["ethos-u85-128" if family == "U85" else "ethos-u55-128"]
        event = name.replace("PORT", "AXI0").replace("n", "0")
        assert reason.lower() == f"{why_unknown(event, npu)}.".lower()
