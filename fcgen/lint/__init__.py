"""What would run, probably wrongly."""
