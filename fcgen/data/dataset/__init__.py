"""Training data through all three stages, and which of its rows are held out."""
