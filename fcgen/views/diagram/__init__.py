"""`fcgen diagram`: the network as a graph, for Mermaid or Graphviz to draw."""

from fcgen.views.diagram.graph import Graph, graph_of
from fcgen.views.diagram.graphviz import as_dot, as_picture
from fcgen.views.diagram.mermaid import as_mermaid

__all__ = ["Graph", "as_dot", "as_mermaid", "as_picture", "graph_of"]
