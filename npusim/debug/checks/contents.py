"""Follows which bytes hold a value, for reads of what nothing wrote, lost tables and outputs left unwritten."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from npudriver.program import NpuNode, Placement, Program
from npusim.debug.checks.byte_set import NOTHING, ByteSet, Grid
from npusim.debug.checks.findings import Problem
from npusim.debug.checks.footprints import INTERNAL_MEMORY, TABLE, WORKSPACE, Access, Footprints
from npusim.debug.checks.parts import left_by_other_streams
from npusim.ops.types import INTERNAL, Dma, Span, Work
from npusim.ops.unfinished import left_in_bricks_by
from npusim.support.arithmetic import round_up

_TENSOR_PADDING = 16
_COPY_SPEED = 32  # runs that are merely copied, in the time that one takes to sort and compare


def names_its_tensors(node: NpuNode) -> bool:
    return bool(node.inputs or node.outputs)


@dataclass
class Leftovers:
    """What streams leave for later ones. Vela passes some tensors on without naming them, and builds some in parts."""

    valid: dict[int | None, ByteSet] = field(default_factory=dict)
    output_parts: dict[Placement, ByteSet] = field(default_factory=dict)


class Contents:
    def __init__(self, program: Program, node: NpuNode, footprints: Footprints, earlier: Leftovers) -> None:
        self._program, self._node, self._footprints = program, node, footprints
        self._output_parts = earlier.output_parts
        self._valid: dict[int | None, ByteSet] = defaultdict(lambda: NOTHING, earlier.valid)
        self._written: dict[int | None, ByteSet] = defaultdict(lambda: NOTHING)  # by the stream
        self._results: dict[int | None, ByteSet] = defaultdict(lambda: NOTHING)  # last written as part of an output
        self._output_room: dict[int | None, ByteSet] = defaultdict(lambda: NOTHING)
        self._unused_tables: dict[int, ByteSet] = {}  # by the offset of the transfer that loaded each
        self._lost_tables: dict[int, ByteSet] = {}  # by the offset of the operation whose buffers took each
        # The host fills these, or may: a bare stream does not say where its inputs are.
        self._filled: set[int | None] = {None}
        for index, memory in enumerate(program.memories):
            if memory.role == "constants" or not names_its_tensors(node):
                self._filled.add(index)
            elif memory.data:
                self._valid[index] |= ByteSet.of([Grid(0, len(memory.data))])
        for access in map(self.placed, node.inputs):
            self._valid[access.memory] |= access.addresses
        for access in map(self.placed, node.outputs):
            if access.addresses:
                room = Grid(access.addresses.low, round_up(access.addresses.nbytes, _TENSOR_PADDING))
                self._output_room[access.memory] |= ByteSet.of([room])

    def placed(self, at: Placement) -> Access:
        tensor = self._program.tensors[at.tensor]
        return self._footprints.span(f"tensor '{tensor.name}'", Span(at.region, at.offset, tensor.nbytes))

    def apply(self, work: Work, accesses: Sequence[Access]) -> Iterator[Problem]:
        holes = NOTHING
        for access in accesses:
            if access.memory in self._filled:
                continue
            self._footprints.spend((len(self._valid[access.memory]) + len(self._written[access.memory])) // _COPY_SPEED)
            if access.what == WORKSPACE:
                self._lose_tables(work, access)
            elif access.writes:
                if access.region == INTERNAL:
                    yield from self._load_table(work, access)
                self._valid[access.memory] = (self._valid[access.memory] | access.addresses) - holes
                self._note_write(work, access)
            else:
                missing = access.addresses - self._valid[access.memory]
                if access.region == INTERNAL:
                    self._unused_tables = {
                        offset: table for offset, table in self._unused_tables.items() if not table & access.addresses
                    }
                partly = missing.nbytes < access.addresses.nbytes
                if missing and partly and isinstance(work, Dma) and work.rows == work.planes == 1 and not work.index:
                    # Padding may be copied along, so these bytes are a fault only when something uses the copy.
                    holes = missing.moved(accesses[-1].addresses.low - access.addresses.low)
                elif missing and (access.certain or not partly):
                    yield self._unwritten(work, access, missing)
                    self._valid[access.memory] |= missing

    def unwritten_outputs(self, stop: int) -> Iterator[Problem]:
        inputs = [self.placed(at).addresses for at in self._node.inputs]
        nodes = list(self._program.npu_nodes)
        finished_later = {at for node in nodes[nodes.index(self._node) + 1 :] for at in node.outputs}
        # What passes on in bricks has gaps, and is checked where it is read.
        in_bricks = left_in_bricks_by(self._program, self._node)
        for at in dict.fromkeys(self._node.outputs):
            output = self.placed(at)
            if output.memory in self._filled or not output.addresses or at in finished_later or at.tensor in in_bricks:
                continue
            extent = (output.addresses.low, output.addresses.high)
            is_an_input = any((each.low, each.high) == extent for each in inputs if each)  # reshaped, or state
            to_write = output.addresses & self._written[output.memory] if is_an_input else output.addresses
            if self._program.tensors[at.tensor].variable and not to_write:  # state that never changes
                to_write = output.addresses
            missing = (to_write - self._produced(at)) | (output.addresses - self._valid[output.memory])
            if missing and at.tensor in self._program.plan:
                missing = left_by_other_streams(self._program, self._node, at.tensor, missing)
            if missing:
                cause = f"the stream stops with {output.describe(missing)} unwritten, which belong to the output "
                remedy = "point the last operation's OFM at the output, and let no OP_STOP come before it"
                yield Problem("output_not_written", stop, cause + output.what, remedy)

    def leave(self, leftovers: Leftovers) -> None:
        for memory, valid in self._valid.items():
            if memory != INTERNAL_MEMORY:  # the NPU is reset between streams
                leftovers.valid[memory] = leftovers.valid.get(memory, NOTHING) | valid
        leftovers.output_parts |= self._output_parts | {at: self._produced(at) for at in self._node.outputs}

    def _produced(self, at: Placement) -> ByteSet:
        output = self.placed(at)
        return (output.addresses & self._results[output.memory]) | self._output_parts.get(at, NOTHING)

    def _note_write(self, work: Work, access: Access) -> None:
        """The arena is reused, so an output's bytes may hold only an earlier tensor: one in bricks, or a larger one."""
        self._written[access.memory] |= access.addresses
        in_bricks = not isinstance(work, Dma) and work.ofm.bricked
        if in_bricks or access.addresses - self._output_room[access.memory]:
            self._results[access.memory] -= access.addresses
        else:
            self._results[access.memory] |= access.addresses

    def _lose_tables(self, work: Work, buffers: Access) -> None:
        if lost := buffers.addresses & self._valid[buffers.memory]:
            self._lost_tables[work.offset] = lost
            self._valid[buffers.memory] -= lost

    def _load_table(self, work: Work, target: Access) -> Iterator[Problem]:
        for offset, table in list(self._unused_tables.items()):
            if shared := table & target.addresses:
                del self._unused_tables[offset]
                cause = f"it overwrites {target.describe(shared)}, a table that {{other}} loaded and nothing has used"
                remedy = "load it after the first table's user, or into another slot"
                yield Problem("table_overwritten", work.offset, cause, remedy, offset)
        self._unused_tables[work.offset] = target.addresses
        remains = ((offset, lost - target.addresses) for offset, lost in self._lost_tables.items())
        self._lost_tables = {offset: lost for offset, lost in remains if lost}

    def _unwritten(self, work: Work, access: Access, missing: ByteSet) -> Problem:
        for offset, lost in self._lost_tables.items() if access.what == TABLE else ():
            if lost & missing:
                cause = f"its lookup table, {access.describe(missing)}, was overwritten by the buffers of {{other}}"
                return Problem("table_overwritten", work.offset, cause, "load the table again after that", offset)
        cause = f"it reads {access.describe(missing)} as its {access.what}, and nothing wrote them"
        remedy = f"correct the address of the {access.what}, or restore the operation or transfer that fills it"
        return Problem("unwritten_read", work.offset, cause, remedy)
