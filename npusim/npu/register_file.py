"""The host registers and the PMU, at their real offsets."""

from collections.abc import Callable, Mapping
from typing import Any

from npudriver.driver import AxiLimits, Pointer
from npudriver.errors import Error, Fault
from npudriver.isa import pmu, registers
from npudriver.isa.registers import CMD, STATUS, Register
from npudriver.npus import Npu

_WORD = (1 << 32) - 1
_CYCLE_COUNTER = (1 << 48) - 1


class RegisterFile:
    """`start` is called when the host sets CMD.run."""

    def __init__(self, npu: Npu, start: Callable[[], None]) -> None:
        self._npu, self._start, self._pmu = npu, start, pmu.pmu_of(npu)
        self._words: dict[int, int] = {}
        self._reset(0)
        routes = (*registers.MEM_ATTR, *registers.AXI_PORT.values()) if npu.is_u85 else registers.AXI_LIMIT
        plain = (registers.QCONFIG, registers.QSIZE, registers.REGIONCFG, *routes)
        self._read_only = set(self._words) - {CMD.offset, self._pmu.offset("PMCR")}
        self._stored = {register.offset for register in plain}
        self._stored |= {register.offset + half for register in (registers.QBASE, *registers.BASEP) for half in (0, 4)}
        self._stored |= {self._pmu.offset("PMCCNTR_CFG"), self._pmu.offset("PMCCNTR"), self._pmu.offset("PMCCNTR", 1)}
        self._stored |= {
            self._pmu.offset(name, n) for name in ("PMEVCNTR", "PMEVTYPER") for n in range(self._pmu.counters)
        }

    def read(self, offset: int) -> int:
        if offset not in self._words and offset not in self._stored:
            raise Error(f"reading the register at {offset:#x} is not modelled")
        return self._words.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        enabled = self._pmu.offset("PMCNTENSET")
        if offset == registers.RESET.offset:
            self._reset(value)
        elif offset == CMD.offset:
            self._command(value)
        elif offset == self._pmu.offset("PMCR"):
            self._control_pmu(pmu.CONTROL.unpack(value))
        elif offset == enabled:
            self._words[enabled] |= value
        elif offset == self._pmu.offset("PMCNTENCLR"):
            self._words[enabled] &= ~value
        elif offset == self._pmu.offset("PMCCNTR_CFG"):
            self._gate_cycle_counter(value)
        elif offset in self._stored:
            self._words[offset] = value & _WORD
            if offset in (registers.QBASE.offset, registers.QBASE.offset + 4, registers.QSIZE.offset):
                self._update_status(end_of_stream=0)
        elif offset not in self._read_only:
            raise Error(f"writing the register at {offset:#x} is not modelled")

    def fields(self, register: Register) -> dict[str, Any]:
        return register.unpack(self.read(register.offset))

    @property
    def stream(self) -> Pointer:
        return self._pointer(registers.QBASE, self.fields(registers.QCONFIG)["route"])

    @property
    def bases(self) -> dict[int, Pointer]:
        routes = self.fields(registers.REGIONCFG)
        return {n: self._pointer(register, routes[f"region{n}"]) for n, register in enumerate(registers.BASEP)}

    @property
    def limits(self) -> dict[str, AxiLimits]:
        """By kind of port. Of the two AXI_LIMIT registers of a U55 or U65 port, the first stands for both."""
        result = {}
        for kind, register in registers.AXI_PORT.items():
            fields = self.fields(
                register if self._npu.is_u85 else registers.AXI_LIMIT[registers.ROUTE_PORTS.index(kind)]
            )
            burst = registers.BURST_BYTES[min(fields["max_beats"], len(registers.BURST_BYTES) - 1)]
            result[kind] = AxiLimits(fields["reads_m1"] + 1, fields["writes_m1"] + 1, burst)
        return result

    def stop(self, offset: int, interrupts: int) -> None:
        history = self.fields(STATUS)["irq_history"] | interrupts
        self._update_status(running=0, irq_raised=1, end_of_stream=1, irq_history=history)
        self._words[registers.QREAD.offset] = offset

    def fail(self, fault: Fault) -> None:
        self._update_status(running=0, irq_raised=1, **({fault.flag: 1} if fault.flag in registers.FAULTS else {}))
        self._words[registers.QREAD.offset] = fault.offset or 0

    def count(self, events: Mapping[str, int]) -> None:
        """Adds a run's events to the counters that are enabled."""
        offset = self._pmu.offset
        events = {"CYCLE": events["NPU_ACTIVE"], **events}
        enabled = self._words[offset("PMCNTENSET")] * pmu.CONTROL.unpack(self._words[offset("PMCR")])["enable"]
        names = {number: name for name, number in self._pmu.events.items()}
        for index in range(self._pmu.counters):
            if enabled >> index & 1:
                number = pmu.EVENT_TYPE.unpack(self.read(offset("PMEVTYPER", index)))["event"]
                if number not in names:
                    raise Error(f"PMU event {number} is not modelled")
                total = self.read(offset("PMEVCNTR", index)) + events.get(names[number], 0)
                self._words[offset("PMEVCNTR", index)] = total & _WORD
        if enabled >> pmu.CYCLE_COUNTER_BIT & 1:  # model time passes only while the NPU is active
            total = (self._wide(offset("PMCCNTR")) + events["NPU_ACTIVE"]) & _CYCLE_COUNTER
            self._words[offset("PMCCNTR", 1)], self._words[offset("PMCCNTR")] = divmod(total, _WORD + 1)

    def _wide(self, offset: int) -> int:
        return self.read(offset) | self.read(offset + 4) << 32

    def _pointer(self, register: Register, route: int) -> Pointer:
        port = self.fields(registers.MEM_ATTR[route])["port"] if self._npu.is_u85 else registers.ROUTE_PORTS[route]
        return Pointer(self._wide(register.offset), port)

    def _reset(self, levels: int) -> None:
        self._words = {
            registers.ID.offset: self._npu.family.id_word,
            registers.CONFIG.offset: self._npu.config_word,
            registers.PROT.offset: levels & registers.PROT.defined_bits,
            registers.QREAD.offset: 0,
            STATUS.offset: 0,
            CMD.offset: CMD.pack(clock_gating=1, power_gating=1),
            self._pmu.offset("PMCR"): pmu.CONTROL.pack(counters=self._pmu.counters),
            self._pmu.offset("PMCNTENSET"): 0,
        }

    def _update_status(self, **changes: int) -> None:
        self._words[STATUS.offset] = STATUS.pack(**(self.fields(STATUS) | changes))

    def _command(self, value: int) -> None:
        self._words[CMD.offset], command, status = value, CMD.unpack(value), self.fields(STATUS)
        raised = status["irq_raised"] & ~command["clear_irq"]
        self._update_status(irq_raised=raised, irq_history=status["irq_history"] & ~command["clear_irq_history"])
        if command["run"] and not any(status[flag] for flag in registers.FAULTS):
            self._update_status(running=1)
            self._start()

    def _gate_cycle_counter(self, value: int) -> None:
        """Time passes only while the NPU is active, so each gate that is modelled gives the same count."""
        gate, events = pmu.CYCLE_CONFIG.unpack(value), self._pmu.events
        starts = gate["start_event"] in (events["NO_EVENT"], events["CYCLE"], events["NPU_ACTIVE"])
        if not starts or gate["stop_event"] not in (events["NO_EVENT"], events["NPU_IDLE"]):
            raise Error("PMCCNTR_CFG from event {start_event} to event {stop_event} is not modelled".format(**gate))
        self._words[self._pmu.offset("PMCCNTR_CFG")] = value

    def _control_pmu(self, control: dict[str, int]) -> None:
        if control["mask"]:
            raise Error("PMCR.mask, which makes the PMU obey OP_PMU_MASK, is not modelled")
        offset = self._pmu.offset
        self._words[offset("PMCR")] = pmu.CONTROL.pack(enable=control["enable"], counters=self._pmu.counters)
        for index in range(self._pmu.counters * control["reset_events"]):
            self._words[offset("PMEVCNTR", index)] = 0
        for half in range(2 * control["reset_cycles"]):
            self._words[offset("PMCCNTR", half)] = 0
