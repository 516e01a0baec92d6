"""Pictures of a sweep: latency against its keys, and the Pareto front."""
