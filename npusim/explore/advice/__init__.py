"""What to change in a model, its compilation and its placement. Each change is compiled and simulated.

`reviewing.py` asks each topic's file for its trials, has `bench.py` run them, and returns a `Review`.
`workers.py` shares the trials among the cores.
"""
