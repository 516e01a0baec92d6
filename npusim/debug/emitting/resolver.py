"""The operators that firmware must register with TFLite Micro."""

from typing import NamedTuple

from npusim.debug.emitting.kernels import KERNELS
from npusim.debug.emitting.model import Model
from npusim.support.c_array import c_text


class Resolver(NamedTuple):
    methods: tuple[str, ...]  # of MicroMutableOpResolver, such as AddConv2D
    custom: tuple[str, ...]  # operators for which the firmware must bring kernels of its own
    impossible: tuple[str, ...]  # builtin operators that TFLite Micro lacks, and lets nobody add

    @property
    def size(self) -> int:
        """C++ allows no array of nothing."""
        return max(len(self.methods) + len(self.custom), 1)

    @property
    def missing(self) -> tuple[str, ...]:
        return self.impossible + self.custom

    def lines(self) -> list[str]:
        """C++ to paste."""
        return [
            f"static tflite::MicroMutableOpResolver<{self.size}> resolver;",
            *(f"resolver.{method}();" for method in self.methods),
            *(f'// resolver.AddCustom("{c_text(name)}", YOUR_KERNEL);' for name in self.custom),
            *(f"// TFLite Micro has no {c_text(name)}." for name in self.impossible),
        ]


def resolver_of(model: Model) -> Resolver:
    """It covers every subgraph, since TFLite Micro prepares even those that are never called."""
    lacking = {node.name: node.is_custom for node in model.nodes if node.name not in KERNELS}
    return Resolver(
        methods=tuple(sorted({KERNELS[node.name].method for node in model.nodes if node.name in KERNELS})),
        custom=tuple(name for name, is_custom in lacking.items() if is_custom),
        impossible=tuple(name for name, is_custom in lacking.items() if not is_custom),
    )
