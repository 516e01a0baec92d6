"""What-if sweeps: the same files on many NPUs, memory systems and compilations."""
