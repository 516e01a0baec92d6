"""The sending side of a valid/ready stream."""


class Source:
    """Offers each item in a cycle with some `chance`, and then holds it until it is taken.

    An item maps the names of input ports to values. Call `offer` before a clock edge and `sample` after it.
    """

    def __init__(self, dut, name, items, random, chance):
        self._dut, self._valid, self._ready = dut, dut[f"{name}_valid_i"], dut[f"{name}_ready_o"]
        self._items, self._random, self._chance = items, random, chance
        self._offered, self.sent = False, 0

    @property
    def left(self):
        return len(self._items) - self.sent

    def offer(self):
        if not self._offered and self.left and self._random.random() < self._chance:
            for port, value in self._items[self.sent].items():
                self._dut[port].value = value
            self._offered = True
        self._valid.value = self._offered

    def sample(self):
        """Whether an item was taken at this edge."""
        taken = self._offered and bool(self._ready.value)
        if taken:
            self._offered, self.sent = False, self.sent + 1
        return taken
