"""The little that is not about NPUs."""
