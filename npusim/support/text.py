"""Names and quantities as they are shown."""

from collections.abc import Sequence

_ELLIPSIS = "..."
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """With escapes in place of the characters that would steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def csv_cell(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def shorten(name: str, width: int) -> str:
    """A name in at most `width` columns. The end of a path says most, so that is what stays."""
    from rich.cells import cell_len

    name = printable(name)
    if cell_len(name) <= width:
        return name
    # The converter joins the paths of fused operators with ';'. The first names the layer.
    name = next((path for path in name.split(";") if path), name)
    if cell_len(name) <= width:
        return name
    tail = name[-width:]
    while tail and cell_len(tail) > width - len(_ELLIPSIS):
        tail = tail[1:]
    return (_ELLIPSIS + tail)[:width]


def without_namespace(operator: str) -> str:
    """Such as aten::."""
    return operator.rpartition("::")[2]


def operator_text(operator: str) -> str:
    """Short enough for a column."""
    return without_namespace(printable(operator)).lower()[:9].strip("_")


def counted(count: int, noun: str) -> str:
    """As in '1 layer' and '1,200 layers'."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size_text(nbytes: int) -> str:
    if nbytes < 1 << 10:
        return f"{nbytes} B"
    return f"{nbytes / (1 << 10):.1f} KiB" if nbytes < 1 << 20 else f"{nbytes / (1 << 20):.2f} MiB"


def time_text(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.2f} us"
    return f"{seconds * 1e3:.3f} ms" if seconds < 1 else f"{seconds:.3f} s"


def rounded_time(seconds: float) -> str:
    """To three digits, which is all that a prediction deserves."""
    unit, size = _time_unit(seconds)
    return f"{_three_digits(seconds / size)} {unit}"


def range_text(low: float, high: float) -> str:
    """Of two times, as in '9.20 to 11.4 ms'."""
    unit, size = _time_unit(high)
    return f"{_three_digits(low / size)} to {_three_digits(high / size)} {unit}"


def _time_unit(seconds: float) -> tuple[str, float]:
    rounded = float(f"{seconds:.3g}")
    return next(((unit, size) for unit, size in (("s", 1), ("ms", 1e-3)) if rounded >= size), ("us", 1e-6))


def _three_digits(amount: float) -> str:
    return f"{amount:#.3g}".rstrip(".") if amount < 100 else f"{amount:,.0f}"


def notice_among(assumptions: Sequence[str]) -> tuple[str, list[str]]:
    """What a report must say before all else, if anything, and the other assumptions."""
    from npudriver.program import NOTHING_ON_NPU  # which imports NumPy, and --help must not

    others = [assumption for assumption in assumptions if assumption != NOTHING_ON_NPU]
    return NOTHING_ON_NPU if NOTHING_ON_NPU in assumptions else "", others
