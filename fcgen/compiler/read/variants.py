"""Reading `variants`."""

from fcgen.compiler.catalog import forms
from fcgen.compiler.catalog.keys import Holds
from fcgen.compiler.read.located import Located, Mistakes
from fcgen.compiler.read.sections import read_value
from fcgen.compiler.read.spec import Given, Variant
from fcgen.compiler.read.values import check_holds


def read_variant(name: str, written: Located, mistakes: Mistakes) -> Variant:
    values, expect = {}, {}
    for word, value in written.mapping().items():
        if word != forms.EXPECT_KEY.name:
            if check_holds(value, word, Holds.DEFAULT, "64", mistakes):
                values[word] = Given(value.plain(), value.key)
        elif value.value is not None:
            expect = claims_in(read_value(value, forms.EXPECT_KEY, mistakes).mapping())
    return Variant(Given(name, written.key), values, expect)


def claims_in(expect: dict[str, Located]) -> dict[str, Given]:
    return {name: each.given() for name, each in expect.items() if not each.is_broken}
