"""Builds command streams by hand, with the memory that they use, for what Vela does not emit.

    stream = Stream("ethos-u85-256")
    x, y = stream.tensor(values), stream.empty(values.shape, "int8")
    stream.elementwise("abs", x, None, y)
    stream.run(tmp_path).read(y)

Each operation sets every register that it needs. Keywords in capitals then replace a register's fields, as in
`OFM_SCALE={"scale": 3, "shift": 1}` or `BLOCKDEP=2`; those that are not named keep the operation's values.
No wait is added, so a stream that is to be free of hazards needs its own `emit("OP_DMA_WAIT")`.
"""

import math
from typing import NamedTuple

import numpy as np

import npusim
from npudriver.isa.stream import command_set, encode, instruction
from npudriver.npus import TABLE_BYTES, npu_named
from npusim.ops.parser import listing

CONSTANTS, ARENA = 0, 1
_U85_MICROBLOCKS = {128: "u1x2", 256: "u2x2", 512: "u2x2", 1024: "u2x2", 2048: "u2x2"}


class Map(NamedTuple):
    """A dense NHWC feature map."""

    region: int
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype
    zero_point: int = 0

    @property
    def nbytes(self):
        return math.prod(self.shape) * self.dtype.itemsize


class Finished(NamedTuple):
    simulator: npusim.Simulator

    def read(self, where):
        return np.ndarray(where.shape, where.dtype, self.simulator.region(where.region), where.address).copy()


class Stream:
    def __init__(self, npu):
        self.npu = npu_named(npu)
        self.instructions = []
        self.regions = {CONSTANTS: bytearray(16), ARENA: bytearray(16)}

    @property
    def offset(self):
        """Of the next command."""
        return sum(each.command.size for each in self.instructions)

    def emit(self, mnemonic, **fields):
        self.instructions.append(instruction(self.npu, mnemonic, **fields))

    def set(self, **registers):
        """Takes a dictionary of fields for each register, or the value of its first field."""
        for name, value in registers.items():
            self.emit(f"SET_{name}", **self._fields(name, value))

    def tensor(self, values, zero_point=0, region=ARENA):
        values, memory = np.asarray(values), self.regions.setdefault(region, bytearray())
        placed = Map(region, len(memory), values.shape, values.dtype, zero_point)
        memory += values.tobytes() + bytes(-values.nbytes % 16)
        return placed

    def empty(self, shape, dtype, zero_point=0):
        return self.tensor(np.zeros(shape, dtype), zero_point)

    def constant(self, data):
        return self.tensor(np.frombuffer(bytes(data), np.uint8), region=CONSTANTS)

    def dma(self, source, target, **registers):
        ends = {"DMA0_SRC_REGION": source.region, "DMA0_DST_REGION": target.region}
        addresses = {"DMA0_SRC": source.address, "DMA0_DST": target.address, "DMA0_LEN": source.nbytes}
        self._issue("OP_DMA_START", {}, ends | addresses, registers)

    def load_table(self, entries):
        """Into the first slot."""
        source = self.constant(entries.tobytes())
        target = source._replace(region=0, address=self.npu.internal_bytes - TABLE_BYTES)
        self.dma(source, target, DMA0_DST_REGION={"internal": 1, "region": 0 if self.npu.is_u85 else 3})
        self.emit("OP_DMA_WAIT")

    def elementwise(self, mode, ifm, ifm2, ofm, **registers):
        usual = self._common(ifm, ofm)
        if self.npu.is_u85:
            usual |= {"IFM_SCALE": 1, "IFM2_SCALE": 1, "IFM_BROADCAST": _broadcast(ifm, ofm)}
        else:
            usual |= {"OPA_SCALE": 1, "OPB_SCALE": 1, "IFM2_IB_START": 2 + (self.npu.banks - 4) // 2}
            usual |= {"IFM_IB_END": self.npu.banks - 2, "AB_START": self.npu.banks - 2}
        if ifm2:
            usual |= _feature_map("IFM2", ifm2) | {"IFM2_BROADCAST": _broadcast(ifm2, ofm)}
        self._issue("OP_ELEMENTWISE", {"mode": mode}, usual, registers)

    def pool(self, mode, ifm, ofm, kernel=(1, 1), ifm2=None, **registers):
        usual = self._common(ifm, ofm, kernel) | (_feature_map("IFM2", ifm2) if ifm2 else {})
        self._issue("OP_POOL", {"mode": mode}, usual, registers)

    def conv(self, ifm, weights, ofm, kernel=(1, 1), records=None, depthwise=False, **registers):
        """`weights` is an encoded stream, and `records` are the channels' biases and scales, if any."""
        usual = self._common(ifm, ofm, kernel) | ({"WEIGHT_FORMAT": {}} if self.npu.is_u85 else {})
        usual["OFM_PRECISION"]["global_scale"] = int(records is None)
        for name, data in (("WEIGHT", weights), ("SCALE", records or b"")):
            placed = self.constant(data)
            usual |= {f"{name}_REGION": placed.region, f"{name}_BASE": placed.address, f"{name}_LENGTH": placed.nbytes}
        self._issue("OP_DEPTHWISE" if depthwise else "OP_CONV", {}, usual, registers)

    def matmul(self, ifm, ifm2, ofm, **registers):
        usual = self._common(ifm, ofm) | _feature_map("IFM2", ifm2)
        self._issue("OP_CONV", {"weights_from_ifm2": 1}, usual, registers)

    def resize(self, mode, ifm, ofm, numerator=1, denominator=1, offset=0, **registers):
        usual = self._common(ifm, ofm, ifm.shape[:2])
        for axis, size in (("Y", "HEIGHT"), ("X", "WIDTH")):
            steps = (*divmod(denominator, numerator), *divmod(usual[f"OFM_BLK_{size}_M1"] * denominator, numerator))
            names = ("one_step_int", "one_step_mod", "block_step_int", "block_step_mod")
            usual[f"RESIZE_{axis}_STEP"] = dict(zip(names, steps, strict=True))
            usual |= {f"RESIZE_{axis}_SCALE_N_M1": numerator - 1, f"RESIZE_{axis}_OFFSET": offset}
        self._issue("OP_RESIZE", {"mode": mode}, usual, registers)

    def to_bytes(self):
        return encode([*self.instructions, instruction(self.npu, "OP_STOP", mask=0xFFFF)])

    def steps(self):
        return listing(self.to_bytes(), self.npu)

    def simulator(self, folder, **options):
        path = folder / "stream.bin"
        path.write_bytes(self.to_bytes())
        regions = {number: bytes(memory) for number, memory in self.regions.items()}
        return npusim.Simulator(path, self.npu.name, regions=regions, **options)

    def run(self, folder):
        """Computes the values."""
        simulator = self.simulator(folder)
        simulator.infer()
        return Finished(simulator)

    def _fields(self, register, value):
        if isinstance(value, dict):
            return value
        return {command_set(self.npu).by_name[f"SET_{register}"].fields[0].name: value}

    def _issue(self, mnemonic, fields, usual, changes):
        for name in usual | changes:
            self.set(**{name: self._fields(name, usual.get(name, {})) | self._fields(name, changes.get(name, {}))})
        self.emit(mnemonic, **fields)

    def _common(self, ifm, ofm, kernel=(1, 1)):
        height, width, depth = ofm.shape
        clamp = np.iinfo(f"{ofm.dtype.kind}{min(ofm.dtype.itemsize, 2)}")
        usual = _feature_map("IFM", ifm) | _feature_map("OFM", ofm)
        usual["OFM_PRECISION"]["global_scale"] = 1
        usual |= {f"IFM_PAD_{side}": 0 for side in ("TOP", "LEFT", "BOTTOM", "RIGHT")}
        usual |= {"OFM_HEIGHT_M1": height - 1, "OFM_WIDTH_M1": width - 1, "OFM_DEPTH_M1": depth - 1}
        usual |= {"OFM_BLK_HEIGHT_M1": 3, "OFM_BLK_WIDTH_M1": 3, "OFM_BLK_DEPTH_M1": 15, "BLOCKDEP": 0}
        usual |= {"KERNEL_HEIGHT_M1": kernel[0] - 1, "KERNEL_WIDTH_M1": kernel[1] - 1, "KERNEL_STRIDE": {}}
        usual |= {"IFM_DEPTH_M1": ifm.shape[2] - 1, "IFM_UPSCALE": "none", "OFM_SCALE": 1}
        usual |= {"ACTIVATION": {}, "ACTIVATION_MIN": clamp.min % (1 << 16), "ACTIVATION_MAX": clamp.max}
        if not self.npu.is_u85:
            return usual | {"ACC_FORMAT": "i32", "IFM_IB_END": self.npu.banks // 2, "AB_START": self.npu.banks // 2}
        return usual | {
            "ACC_FORMAT": {"microblock": _U85_MICROBLOCKS[self.npu.macs]},
            "ACTIVATION": {"no_clip": int(ofm.dtype.itemsize > 2)},
            "OFM_BLK_DEPTH_M1": max(16, self.npu.macs // 32) - 1,
        }


def _feature_map(name, where):
    (height, width, depth), size = where.shape, where.dtype.itemsize
    return {
        f"{name}_REGION": where.region,
        f"{name}_BASE0": where.address,
        f"{name}_HEIGHT0_M1": height - 1,
        f"{name}_HEIGHT1_M1": height - 1,
        f"{name}_WIDTH0_M1": width - 1,
        f"{name}_STRIDE_Y": width * depth * size,
        f"{name}_STRIDE_X": depth * size,
        f"{name}_STRIDE_C": size,
        f"{name}_ZERO_POINT": where.zero_point % (1 << 16),
        f"{name}_PRECISION": {"signed": int(where.dtype.kind == "i"), "precision": f"b{8 * size}"},
    }


def _broadcast(operand, ofm):
    sizes = zip(("height", "width", "depth"), operand.shape, ofm.shape, strict=True)
    return {axis: int(own < full) for axis, own, full in sizes}
