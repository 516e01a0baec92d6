"""The words that the page explains where they appear. A press on one opens its explanation."""

from typing import NamedTuple


class Explanation(NamedTuple):
    title: str
    text: str


TERMS = {
    "latency": Explanation(
        "latency",
        "The time of one inference, from the call to its return: the NPU, the operators on the CPU, and the driver.",
    ),
    "range": Explanation(
        "range",
        "The least and the most time to expect on hardware, nine times in ten. It comes from how far npusim has been "
        "from measurements of this system, and is wide where there are none.",
    ),
    "arena": Explanation(
        "arena",
        "The working memory that holds the model's inputs, its outputs and the tensors between its layers.",
    ),
    "weights": Explanation(
        "weights",
        "All that the model only reads: its weights, biases and tables, and the NPU's commands.",
    ),
    "fast-memory": Explanation(
        "fast memory",
        "A cache in SRAM that Vela plans for, where the arena lies in slower memory.",
    ),
    "macs": Explanation(
        "MACs",
        "A MAC is one multiplication and addition. These are the ones by a weight that the model needs.",
    ),
    "mac-use": Explanation(
        "MAC use",
        "The MACs that are needed, as a share of those that the NPU's array of multipliers could do in the same "
        "cycles. It is low for work that waits for memory, or that is padded.",
    ),
    "hidden": Explanation(
        "hidden",
        "This layer multiplies while the run waits for other work, so its own cycles say nothing of its MAC use.",
    ),
    "padding": Explanation(
        "padding",
        "The MAC array works on fixed groups of channels and pixels, and fills up a group that is not whole. "
        "Padding is the share of a layer's work in the array that goes on that filling.",
    ),
    "critical-path": Explanation(
        "critical path",
        "The chain of delays that decided when the run ended. The NPU's units work side by side, and each cycle is "
        "charged to the one thing that the run was waiting for.",
    ),
    "bound-by": Explanation(
        "bound by",
        "What the run was waiting for. Making anything else faster gains little. For a layer or an operation, it is "
        "the cause of most of its cycles on the critical path.",
    ),
    "port": Explanation(
        "port",
        "One of the NPU's ways to memory. The SRAM port leads to memory on the chip, and the external one, or ext, "
        "to flash or DRAM.",
    ),
    "operations": Explanation(
        "Operations",
        "Each is one convolution, pool, resize or elementwise function on the NPU. A layer may become many. "
        "Neighbours overlap, so they take more than one lane.",
    ),
    "transfers": Explanation(
        "Transfers",
        "Copies from one memory to another, mostly of weights into SRAM ahead of their use.",
    ),
    "dma-engine": Explanation("DMA engine", "The unit that carries out the transfers."),
    "input-fetch": Explanation("Input fetch", "The unit that reads an operation's input into the NPU."),
    "weight-decoder": Explanation("Weight decoder", "The unit that reads the weights and decompresses them."),
    "mac-array": Explanation("MAC array", "The multipliers that compute convolutions and pools."),
    "output-unit": Explanation(
        "Output unit",
        "The unit that scales the sums to the output's type and writes them. It also computes elementwise operations.",
    ),
    "roofline": Explanation(
        "roofline",
        "The most MACs a cycle that a layer can reach, given how many bytes it must fetch for them. Under the slope, "
        "memory limits a layer. Under the flat part, the MAC array does.",
    ),
}
