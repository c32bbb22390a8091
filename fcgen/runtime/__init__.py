"""A spec as a live model: loading it, its weights, sample inputs and outputs."""
