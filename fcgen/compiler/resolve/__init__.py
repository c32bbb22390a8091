"""From a spec to a network: names, edges and shapes."""
