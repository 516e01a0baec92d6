"""Command streams as text, and back again."""
