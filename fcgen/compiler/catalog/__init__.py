"""What fcgen knows about PyTorch, without importing it."""
