"""Why Vela left operators to the CPU, as its log says."""

import re
from collections import defaultdict

# As regor and the Python core word it. Each gives the operator's type, the name of its result and the reason.
_FORMS = (
    re.compile(r"^Warning \(.*?\) operator: (.*?), ofm: '(.*)'\nReason: (.*(?:\n(?!Warning).+)*)", re.MULTILINE),
    re.compile(r"^(?:Warning|Info): [^'\n]*?(\w*) '(.*)'.* Placing on CPU instead((?:\n .+)+)", re.MULTILINE),
    re.compile(r"^(?:Warning|Info): [^'\n]*?(\w*) '(.*)' (is a CPU only op)", re.MULTILINE),
)


class Refusals:
    def __init__(self, log: str) -> None:
        self._by_name: dict[str, str] = {}
        self._by_type: dict[str, dict[str, None]] = defaultdict(dict)
        for form in _FORMS:
            for operator, name, lines in form.findall(log):
                reason = _on_one_line(lines)
                self._by_name[name] = reason
                self._by_type[operator][reason] = None

    def reason_for(self, name: str, operator: str) -> str:
        """It is empty if Vela gave none. An operator whose result has no name gets all those of its type."""
        return self._by_name.get(name) or " Or: ".join(self._by_type.get(operator, ()))


def _on_one_line(lines: str) -> str:
    """The first line and the rest are sentences of their own: one gives the fact, and the other the rule."""
    first, _, rest = lines.strip().lstrip("- ").partition("\n")
    return " ".join((f"{first.rstrip('. ')}. {rest}" if rest else first).split())
