"""Machine code for the loops that NumPy cannot express. It is compiled once for each CPU, and kept on disk.

Numba takes longer to import than a small model takes to run. So it only compiles, and later runs need LLVM alone.
"""
