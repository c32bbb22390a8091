"""Diagnostics and networks as text for people and tools."""
