"""Finding specs, and writing and checking generated files."""
