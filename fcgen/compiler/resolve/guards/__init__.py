"""What generated code checks, because validation saw only one set of params.

`bounds`, `divisions`, `choices` and `assumptions` each make one kind of `Guard`.
`placing` moves them to the first constructor that can check them, and `assertions`
restates for `forward` those that none can.
"""
