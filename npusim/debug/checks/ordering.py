"""Hazards between work that may be in flight together. Only queue depths, waits and BLOCKDEP count, never time."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npudriver.npus import Npu
from npusim.debug.checks.blockdep import safe_blockdep
from npusim.debug.checks.findings import Kind, Problem
from npusim.debug.checks.footprints import TABLE, WORKSPACE, Access, Footprints
from npusim.ops.types import Control, Dma, Operation, Work


class _Issued(NamedTuple):
    work: Work
    accesses: Sequence[Access]


class _Clash(NamedTuple):
    offset: int  # of the earlier work
    own: Access
    earlier: Access

    @property
    def cause(self) -> str:
        shared = self.own.describe(self.own.addresses & self.earlier.addresses)
        return (
            f"it {self.own.verb} {shared} as its {self.own.what}, "
            f"while {{other}} may still {self.earlier.verb[:-1]} them as its {self.earlier.what}"
        )


_Queue = deque[list[_Issued]]  # a chain of operations takes one place


class Ordering:
    def __init__(self, npu: Npu, footprints: Footprints) -> None:
        self._npu, self._footprints = npu, footprints
        self._kernels: _Queue = deque(maxlen=npu.family.kernels_in_flight)
        self._transfers: _Queue = deque(maxlen=npu.family.dmas_in_flight)
        self._chain: list[_Issued] = []

    def control(self, step: Control) -> None:
        if step.action == "dma_wait":
            _wait(self._transfers, step.value)
        elif step.action == "kernel_wait":
            _wait(self._kernels, step.value)
        elif step.action == "branch":  # it tests the last operation's result
            _wait(self._kernels, 0)

    def issue(self, work: Work, accesses: Sequence[Access]) -> Iterator[Problem]:
        issued = _Issued(work, accesses)
        if isinstance(work, Dma):
            _wait(self._transfers, self._npu.family.dmas_in_flight - 1)  # for a place in the queue
            yield from _missing_wait(issued, self._kernels, "missing_kernel_wait", "OP_KERNEL_WAIT")
            yield from _missing_wait(issued, self._transfers, "missing_dma_wait", "OP_DMA_WAIT")
            self._transfers.append([issued])
            return
        yield from _missing_wait(issued, self._transfers, "missing_dma_wait", "OP_DMA_WAIT")
        if not self._chain:
            self._kernels.append(self._chain)
        self._chain.append(issued)
        if len(self._kernels) > 1:
            yield from self._against_previous_kernel(issued, self._kernels[-2])
        if work.ofm.storage != "chain":
            self._chain = []

    def _against_previous_kernel(self, issued: _Issued, previous: list[_Issued]) -> Iterator[Problem]:
        """Kernel operations read in order and write in order, so only a read can overtake a write."""
        offset, chain = issued.work.offset, _operations(self._chain)
        blockdep = chain[0].blockdep
        for clash in _clashes(issued, previous):
            uses = (clash.own.what, clash.earlier.what)
            if uses in (("weights", "OFM"), ("scales", "OFM")):
                remedy = "put OP_KERNEL_WAIT 0 before it, since BLOCKDEP holds back only feature maps"
                yield Problem("missing_kernel_wait", offset, clash.cause, remedy, clash.offset)
            elif blockdep and uses == (WORKSPACE, TABLE):
                yield Problem("table_overwritten", offset, clash.cause, "set BLOCKDEP to 0", clash.offset)
            elif blockdep and uses in (("IFM", "OFM"), ("IFM2", "OFM")):
                safe = safe_blockdep(_operations(previous), chain, self._footprints, self._npu)
                if safe < blockdep:
                    cause = f"BLOCKDEP {blockdep} lets it read a block of input before {{other}} has written it"
                    remedy = f"set BLOCKDEP to {safe}" + (" or less" if safe else "")
                    yield Problem("blockdep_too_large", offset, cause, remedy, clash.offset)


def _operations(chain: list[_Issued]) -> list[Operation]:
    return [issued.work for issued in chain if isinstance(issued.work, Operation)]


def _wait(queue: _Queue, outstanding: int) -> None:
    while len(queue) > outstanding:
        queue.popleft()


def _clashes(issued: _Issued, entry: list[_Issued]) -> Iterator[_Clash]:
    for earlier in entry:
        for theirs in earlier.accesses:
            for own in issued.accesses:
                if (own.writes or theirs.writes) and own.shared_with(theirs):
                    yield _Clash(earlier.work.offset, own, theirs)


def _missing_wait(issued: _Issued, queue: _Queue, kind: Kind, command: str) -> Iterator[Problem]:
    """Then goes on as if the wait were there, so that one fault is one finding."""
    for younger, entry in enumerate(reversed(queue)):
        if clash := next(_clashes(issued, entry), None):
            kind = "table_overwritten" if clash.earlier.what == TABLE else kind
            yield Problem(kind, issued.work.offset, clash.cause, f"put {command} {younger} before it", clash.offset)
            _wait(queue, younger)
            return
