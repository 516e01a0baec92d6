"""Layers' names in little room."""

from collections import Counter

from npusim.results.data import ResultData
from npusim.support.text import without_namespace
from npusim.views.layer_times import is_cpu_only
from npusim.views.style import plain

_GAP = "\N{HORIZONTAL ELLIPSIS}"
_MOST_PARTS = 32
_TYPE_WIDTH = 28


def type_text(operator: str) -> str:
    """Without a namespace such as aten::, and ready for matplotlib."""
    return plain(without_namespace(operator).lower(), _TYPE_WIDTH)


class Labels:
    """A name is a path. One that is too long first loses the parts that most other layers have too."""

    def __init__(self, result: ResultData) -> None:
        # The converter joins the paths of fused operators with ';'. The first names the layer.
        self._names = [layer.name for layer in result.layers]
        self._layers, self._is_cpu_only = result.layers, is_cpu_only(result)
        self._paths = [name.lstrip(";").partition(";")[0].split("/")[-_MOST_PARTS:] for name in self._names]
        self._uses = Counter(part for path in self._paths for part in set(path))

    def of(self, layer: int, width: int) -> str:
        """Ready for matplotlib."""
        text, path = self._names[layer], self._paths[layer]
        by_rarity = sorted(range(len(path)), key=lambda place: (self._uses[path[place]], place))
        while len(text) > width and by_rarity:
            shown = [part if place in by_rarity else _GAP for place, part in enumerate(path)]
            text = "/".join(part for place, part in enumerate(shown) if shown[place : place + 2] != [_GAP, _GAP])
            by_rarity.pop()
        return plain(text, width)

    def with_type(self, layer: int, width: int) -> str:
        """The name in that width, and then what kind of operator it is, and whether it runs on the CPU."""
        name, source = self.of(layer, width), self._layers[layer]
        kind = type_text(source.operator)
        facts = [] if name.casefold().startswith(kind) else [kind]  # a made-up name begins with it
        facts += [] if source.timed or self._is_cpu_only else ["on CPU"]
        return f"{name} ({', '.join(facts)})" if facts else name
