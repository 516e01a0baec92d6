"""Names for an ExecuTorch program's layers, from what its export left behind. `naming.py` puts the parts together."""
