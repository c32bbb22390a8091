"""A spec that has changed: comparing two versions, and carrying weights across."""
