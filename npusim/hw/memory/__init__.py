"""The ways to memory, and the NPU's own RAM.

A schedule is written in `patterns` of addresses, which `transfers` lists by DMA channel, and takes room in `banks`.
In a run, units ask the `channels` of the `bus` for those transfers. `routing` gives each its address and its kind of
port, and `axi` cuts it into bursts and times them on the `ports`. Its records are in `state`.
"""
