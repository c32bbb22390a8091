"""Answers about a resolved network, given once for lints, diff and training alike."""
