"""What carries over from one operation to the next while a stream is cut into work."""

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.banks import Ram
from npusim.hw.memory.transfers import Transfers


class Pipeline:
    def __init__(self, npu: Npu, parameters: Parameters) -> None:
        self.npu = npu
        self.parameters = parameters
        self.transfers = Transfers(parameters)
        self.ram = Ram(parameters)
        # How much has been cut since the start of the stream. The `after_...` fields of the tasks are such counts.
        self.jobs = 0
        self.pieces = 0
        self.ifm_transfers = 0
