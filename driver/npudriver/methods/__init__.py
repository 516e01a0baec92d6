"""How an ExecuTorch method runs: its jumps, its planned memory and its state."""
