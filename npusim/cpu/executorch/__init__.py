"""ExecuTorch's kernels. Those that only convert, copy or count are here, and its own runtime runs all the others."""

RUNTIME = "ExecuTorch's runtime"
