"""The first stage: any source as a `Table` of cells, and cells as numbers or dates."""
