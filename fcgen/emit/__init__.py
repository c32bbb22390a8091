"""From a network to Python source."""
