"""Expressions: one parser, one algebra and one printer for sizes and formulas."""
