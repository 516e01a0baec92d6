"""Sizes past which input is refused. Each is well above real use."""

from npudriver.errors import LimitError

FILE_BYTES = 512 << 20
REGION_BYTES = 1 << 30
MEMORY_BYTES = 2 << 30  # of all regions together
STREAM_BYTES = 16 << 20  # what QSIZE can hold
OPERATIONS = 200_000  # executed in one run of one stream
EXECUTED_COMMANDS = 1_000_000
LOOP_ITERATIONS = 10_000  # of all WHILE operators in one inference, or of a stream's branches in one run
CALL_DEPTH = 16  # of subgraphs within subgraphs
TENSOR_ELEMENTS = 1 << 28  # a 1080p frame with 128 channels, or a 4K one with 32
CPU_SECONDS = 10  # for an interpreter to run a model, and more for large tensors
TENSOR_RANK = 32
KERNEL_TAPS = 1 << 20
WEIGHT_PIECES = 1_000_000  # of one operation: its blocks in depth, times its passes over each
OPERATION_VISITS = 1 << 32  # of an element by a kernel tap, or by 64 multiplications
STREAM_VISITS = 1 << 36
ARCHIVE_ENTRY_BYTES = 1 << 20  # of a .npz member that holds neither commands nor weights
C_ARRAYS = 10_000  # in one source file
C_VARIANTS = 500  # #if branches that hold data, in one source file
SIGNATURES = 10_000  # of models and payloads, in one image
BLOCKS = 5_000_000  # timed in one run of one stream
CHECKED_RUNS = 50_000_000  # of adjacent bytes, handled by `check` for one stream
SWEEP_POINTS = 100_000
POINT_SECONDS = 1_800  # for a sweep's worker to time one point


def require_within(value: int, limit: int, what: str) -> None:
    if value > limit:
        raise LimitError(f"{what} is {value:,}, past the limit of {limit:,}")
