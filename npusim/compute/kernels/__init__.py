"""The vector code that a plan runs. `npusim/support/native/writer.py` says how to read it.

A vector is one brick: 16 channels of one pixel. An operation first stages its inputs as dense arrays. It then sweeps
its OFM in batches of pixels, and takes each brick of a batch through a few stages, from the sums to the store. They
hand on their values in a workspace that stays in the CPU's first cache.

Kernels check no bounds and no overflow. `npusim/compute/plan/` proves both before it calls one.
"""
