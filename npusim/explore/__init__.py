"""Questions about alternatives: other systems, other compilations and other inputs."""
