"""The ways to memory, and the NPU's own RAM.

A schedule is written in `patterns` of addresses, which `transfers` lists by DMA channel, and takes room in `banks`.
In a run, units ask the `channels` of the `bus` for those transfers. `routing` says where each region lies, and
`axi` cuts a transfer into bursts and times them on the `ports`. It works on the records of `state`.
"""
