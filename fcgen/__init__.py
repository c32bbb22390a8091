"""Turn a short YAML spec into PyTorch source, with every shape checked."""

__version__ = "0.1.0"
