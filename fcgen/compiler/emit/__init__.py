"""From a network to Python source."""

from fcgen.compiler.emit.rendering import render

__all__ = ["render"]
