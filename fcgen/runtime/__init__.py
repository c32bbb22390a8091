"""The only part that imports torch."""
