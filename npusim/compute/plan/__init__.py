"""A stream without branches, prepared once as lists of calls to the vector kernels.

`lowering.py` turns a step into such a list where it can prove that the kernels give exactly what `Executor` gives.
Any other step is left to `Executor`, which also raises every fault.
"""
