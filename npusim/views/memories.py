"""What lies in SRAM and behind each port, and how fast a port can be. On a board, its memories decide."""

from npudriver.driver import DEFAULT_LIMITS
from npudriver.npus import NPUS
from npusim.boards.board import BoardMemory
from npusim.boards.system import shares_cap
from npusim.hw.diagram import PORT_CAUSES, cause_title
from npusim.results.data import ResultData
from npusim.results.records import MemoryUse, bytes_behind


def is_in_sram(result: ResultData, use: MemoryUse) -> bool:
    """The port does not say on a board: a U55 writes through its SRAM port, wherever the arena lies."""
    board = result.system.board
    if board is None:
        return use.port == "sram"
    return any(each.role == use.role and board.memory(each.memory).kind == "sram" for each in result.placement)


def bytes_in_sram(result: ResultData) -> int:
    board = result.system.board
    if board is None:
        return bytes_behind("sram", result.memories)
    return sum(each.size for each in result.placement if board.memory(each.memory).kind == "sram")


def bytes_elsewhere(result: ResultData) -> int:
    if result.system.board is None:
        return bytes_behind("ext", result.memories)
    return sum(each.size for each in result.placement) - bytes_in_sram(result)


def memories_behind(result: ResultData, port: str) -> list[BoardMemory]:
    """Those that hold a part of the model. There are none unless the system is a board."""
    board = result.system.board
    names = dict.fromkeys(each.memory for each in result.placement if each.port == port and each.size)
    return [board.memory(name) for name in names] if board else []


def title_in(result: ResultData, cause: str) -> str:
    """A cause's title. The SRAM port of a board may lead to other memory, and that is then what a wait is for."""
    kinds = "+".join(dict.fromkeys(memory.kind for memory in memories_behind(result, "sram")))
    is_of_that_port = cause in (each.name for each in PORT_CAUSES["sram"])
    return cause_title(cause).replace("sram", kinds) if kinds and is_of_that_port else cause_title(cause)


def port_cap(result: ResultData, port: str) -> float:
    """The beats a cycle that all the ports of a kind can keep up, as a share of one each."""
    return min(port_speed(result, port), _throttled_share(result, port))


def cap_period(result: ResultData, port: str) -> int:
    """The cycles over which `port_cap` holds, or 0 if it holds at every moment."""
    return result.system.port(port).period if _throttled_share(result, port) < port_speed(result, port) else 0


def port_speed(result: ResultData, port: str) -> float:
    """As `port_cap`, but for the moments in which no pulse or cap holds the port back."""
    memories = memories_behind(result, port)
    if not memories:
        return 1.0
    # Each memory works by itself, so their rates add up.
    burst_bytes = result.system.port(port).max_burst
    bytes_a_second = sum(memory.sustained_bytes_per_second(burst_bytes) for memory in memories)
    return min(1.0, bytes_a_second / (result.system.clock * result._bus_bytes * NPUS[result.npu].ports(port)))


def _throttled_share(result: ResultData, port: str) -> float:
    """Pulses and the cap admit whole bursts, so more beats pass in a period than their settings say."""
    settings, npu = result.system.port(port), NPUS[result.npu]
    if not settings.period:
        return 1.0
    burst = max(1, settings.max_burst // result._bus_bytes)
    limits = DEFAULT_LIMITS[npu.family.name][port]
    outstanding = settings.max_reads or limits.reads
    if port == "sram" or npu.family.ext_writable:
        outstanding = max(outstanding, settings.max_writes or limits.writes)
    # The data of the bursts that are outstanding at the end of a pulse comes after it.
    beats: float = min(settings.pulse_on * burst, settings.pulse_on + (outstanding + 1) * burst)
    if settings.bandwidth_cap:
        sharing = npu.ports(port) if shares_cap(port) else 1
        beats = min(beats, (settings.bandwidth_cap - 1 + burst) / sharing)
    return beats / settings.period
