"""From a network to Python source."""

from fcgen.emit.rendering import render

__all__ = ["render"]
