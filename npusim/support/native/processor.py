"""The CPU for which code is compiled."""

from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm


class Processor(NamedTuple):
    """In LLVM's words. With no name and no features it is the plainest CPU of its architecture."""

    name: str = ""
    features: tuple[str, ...] = ()

    def target_machine(self) -> llvm.TargetMachine:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(self.name, ",".join(self.features), codemodel="jitdefault", jit=True)

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features


@cache
def host() -> Processor:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on this system
        return Processor()
    return Processor(llvm.get_host_cpu_name(), tuple(features.split(",")))
