"""A simulated NPU with its driver and its memory: all that changes when a program runs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from npudriver.driver import DEFAULT_LIMITS, Driver
from npudriver.errors import Error, Fault
from npudriver.program import CpuNode, NpuNode, Role
from npudriver.runner import Invoke, Runner
from npusim.cpu.operators import Cpu
from npusim.deployment.deploying import Deployment
from npusim.npu.device import SimulatedNpu
from npusim.ops.naming import named_fault
from npusim.results.recording import Recording
from npusim.results.watcher import OnLayer, OnOperation, Watcher, Watching


class Machine:
    """Like the hardware, it does one thing at a time. Use it only through `turn`."""

    def __init__(self, deployment: Deployment) -> None:
        npu = deployment.program.npu
        self.device = SimulatedNpu(npu, deployment.system)
        self.device.has_constants = deployment.program.has_constants
        self._limits = dict(DEFAULT_LIMITS[npu.family.name])  # the driver programs them before each stream
        self.cpu = Cpu(deployment.program.tensors)
        self.runner = Runner(deployment.program, Driver(self.device, self._limits), deployment.memory_mode, self.cpu)
        self._watching = Watching(deployment.program, self.runner.value)
        self._deployment = deployment
        self._lock = threading.Lock()
        self._calling_back: int | None = None  # the thread whose turn it is, if that turn has callbacks

    def __getstate__(self) -> dict[str, Any]:
        """A lock can be neither copied nor pickled, so a copy gets one of its own."""
        return vars(self) | {"_lock": None, "_calling_back": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @contextmanager
    def turn(self, uses_state: bool, calls_back: bool = False) -> Iterator["Machine"]:
        """Waits until this machine is free, and keeps others off it.

        A callback may wait for this very call. So while a turn has callbacks, a spare does the work if it can.
        """
        if self._calling_back is not None and not uses_state:
            with self._spare.turn(uses_state, calls_back) as spare:
                spare._copy_memory(self, ("constants", "arena", "fast"))
                yield spare
            return
        if self._calling_back == threading.get_ident():
            raise Error("a callback cannot reset its own simulator, or run it if the model has state; use a second one")
        with self._lock:
            self._calling_back = threading.get_ident() if calls_back else None
            try:
                yield self
            finally:
                self._calling_back = None

    def afresh(self) -> "Machine":
        """A new machine in the initial state, with the constants that this one has at present."""
        other = Machine(self._deployment)
        other._copy_memory(self, ("constants",))
        return other

    @cached_property
    def _spare(self) -> "Machine":
        return Machine(self._deployment)

    def _copy_memory(self, other: "Machine", roles: Sequence[Role]) -> None:
        for index, memory in enumerate(self._deployment.program.memories):
            if memory.role in roles:
                self.runner.buffers[index][...] = other.runner.buffers[index]

    def run(
        self,
        inputs: Sequence[np.ndarray] | None,
        recording: Recording | None,
        on_operation: OnOperation | None = None,
        on_layer: OnLayer | None = None,
    ) -> list[np.ndarray] | None:
        """Computes if there are inputs, and times if there is a recording."""
        self.device.computes = inputs is not None
        if recording:
            self.device.system = recording.system
            for kind, limits in self._limits.items():
                self._limits[kind] = limits._replace(burst_bytes=recording.system.port(kind).max_burst)
        watcher = self._watching.start(on_operation, on_layer)
        observe = partial(self._observe, recording, watcher)
        if inputs is None:
            self.runner.start_streams(observe)
            return None
        outputs = self.runner.run(inputs, observe, partial(self._observe, None, None))
        if watcher:
            watcher.end()
        return outputs

    def _observe(
        self, recording: Recording | None, watcher: Watcher | None, node: NpuNode | CpuNode, invoke: Invoke | None
    ) -> None:
        device = self.device
        device.times = recording is not None
        device.on_operation = watcher.begin(node, device.times) if watcher else None
        try:
            reading = invoke() if invoke else None
        except Fault as fault:
            assert isinstance(node, NpuNode)
            raise named_fault(device.fault or fault, node, device.npu) from None
        if recording:
            recording.add(node, reading, device.timeline)
        if watcher and isinstance(node, NpuNode) and device.timeline:
            watcher.timed(node, device.timeline)
