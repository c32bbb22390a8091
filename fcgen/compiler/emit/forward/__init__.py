"""Writing `forward`, which runs the steps."""
