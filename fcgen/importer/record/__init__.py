"""Constructing and running the user's module, and noting what it does."""
