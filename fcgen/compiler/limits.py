"""Sizes past which a spec is refused. Each is far above real use."""

FILE_BYTES = 4 * 2**20
NESTING = 64
NODES = 200_000
LAYERS = 200_000
INTEGER = 2**63
EXPRESSION_LENGTH = 2_000
CONDITION_WEIGHT = 20_000  # of what stands before an `and` or an `or`
NESTED_REPEATS = 6
CONTROL = 18  # repeats and `when`s inside each other, through blocks
RANK = 16
INCLUDE_DEPTH = 16
INCLUDED_FILES = 100
MISTAKES = 200  # that reading reports, as each costs a search for what was meant
