"""From a spec to PyTorch source, without importing torch."""
