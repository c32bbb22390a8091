"""Diagnostics and networks as text and pictures, for people and tools."""
