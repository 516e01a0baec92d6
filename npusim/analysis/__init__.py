"""Questions put to a simulator."""
