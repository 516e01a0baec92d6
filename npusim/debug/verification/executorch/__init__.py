"""Verifies ExecuTorch programs: by their own test cases, and by the TOSA of their delegates."""
