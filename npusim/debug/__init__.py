"""Questions about one program: what is in it, whether it is safe, and whether its values are right."""
