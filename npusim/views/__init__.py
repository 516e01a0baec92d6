"""A result as text, CSV, a Perfetto trace, plots and HTML."""
