from tests.tools import compile_text


def test_stacked_linears_on_a_free_size():
    found = compile_text("""
        name: Net
        input: [n]
        layers: [linear: {in_features: 4, out_features: 2}, linear: 8]
    """).diagnostics
    assert [each.code for each in found] == ["stacked-linear"]
