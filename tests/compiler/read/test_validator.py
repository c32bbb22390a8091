"""The shortcut around jsonschema accepts nothing that jsonschema refuses."""

import json

from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.keys import Holds
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.read.validator import plainly_fits, schema_errors
from fcgen.compiler.read.value_schemas import outer_type, schema_for

SCALARS = [None, True, False, -1, 0, 1, 2, 0.0, 0.5, 1.0, float("nan"), float("inf")]
SCALARS += ["", "same", "zeros", "a.b", "two words", "word\n", {}, {"": None}]
VALUES = SCALARS + [[each] * count for each in SCALARS for count in (1, 2, 3, 4)]
VALUES += [[], [[]], [[1, "n"]], [[0]], [1, "n"], [1, None], [1, 0]]


def test_the_shortcut_agrees_with_jsonschema_on_every_piece():
    options = (each for owner in (KINDS | FORMS).values() for each in owner.options)
    takes = {*Holds, *(outer_type(option.accepts) for option in options)}
    pieces = [schema_for(each, literal) for each in takes for literal in (False, True)]
    valid = plain = 0
    for schema in {json.dumps(each.schema): each.schema for each in pieces}.values():
        for value in VALUES:
            is_valid = not any(schema_errors(value, schema))
            is_plain = plainly_fits(value, schema)
            assert is_valid or not is_plain, (value, schema)
            valid, plain = valid + is_valid, plain + is_plain
    assert plain > 0.9 * valid > 500
