"""What carries over from one operation to the next while a stream is cut into work."""

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.banks import Ram
from npusim.hw.memory.transfers import Transfers


class Pipeline:
    def __init__(self, npu: Npu, parameters: Parameters) -> None:
        self.npu, self.parameters = npu, parameters
        self.transfers, self.ram = Transfers(parameters), Ram(parameters)
        self.joins_bricks = npu.is_u85  # in bursts of its IFM channel
        self.jobs = self.pieces = self.ifm_transfers = 0  # so far
