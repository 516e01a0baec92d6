"""The laws of ExecuTorch's kernels. A law finds the call's arguments in `Operator.options`, in the schema's order."""
