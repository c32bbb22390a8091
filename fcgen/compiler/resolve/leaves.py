"""The nodes that compute something themselves: layers, formulas and custom modules."""

from collections.abc import Sequence

from fcgen.compiler.read.spec import Spec
from fcgen.compiler.resolve import initializers, steps
from fcgen.compiler.resolve.custom import run_custom
from fcgen.compiler.resolve.frames import Place
from fcgen.compiler.resolve.lists import KnownList
from fcgen.compiler.resolve.loop_edges import PASSES, way_to_join
from fcgen.compiler.resolve.network import Node, Result, Stored
from fcgen.compiler.resolve.parametrizing import stored_weights
from fcgen.compiler.resolve.reuse import tied
from fcgen.compiler.resolve.shorthands import names_in


def layer(place: Place, spec: Spec) -> Node | None:
    step, site, frame = place.step, place.site, place.frame
    type_ = steps.run_layer(step, site, frame.scope)
    if type_ is None:
        return None
    if step.entry.init or step.entry.parametrize or spec.has_inits:
        initializers.resolve_initializers(step, site, frame.scope, spec)
    stored = [
        Stored(
            f"{place.path}.{each.name}",
            each.shape,
            each.buffer,
            frame.holds_statistics if each.buffer else frame.frozen,
            None,
        )
        for each in stored_weights(step, site)
    ]
    if step.tie in frame.called:
        stored = tied(place, stored, frame.called[step.tie].node)
    node = place.leaf(
        "layer",
        type_,
        kind=step.kind,
        torch_class=site.torch_class,
        options=tuple(site.options.items()),
        parametrization=step.entry.parametrize.value if step.entry.parametrize else "",
        stored=tuple(stored),
    )
    for part in step.state:
        label, first = f"{place.path}.{part}", place.inputs[0]
        node.outputs += (Result(label, site.final_state[part], "node", first),)
    return node


def formula(place: Place) -> Node:
    step, frame, inputs = place.step, place.frame, list(place.inputs)
    scope = frame.scope
    lists = {k: KnownList(k, frame.lists[ref], inputs) for k, ref in step.lists.items()}
    type_, code, made_by = steps.run_formula(step, place.site, scope, lists)
    place.inputs = tuple(inputs)
    used = names_in(step.formula)
    values = tuple((k, scope.names[k]) for k in used if k in scope.names)
    return place.leaf(
        "formula",
        type_,
        formula=code,
        made_by=made_by,
        options=values,
        is_module=frame.positions is not None,
    )


def join(parallel: Place, ends: Sequence[Result]) -> Node:
    """The formula that ends a `parallel`, given what each pass has ended with."""
    step, site, frame = parallel.step, parallel.site, parallel.frame
    inputs: list[Result] = []
    passes = {PASSES: KnownList(step.name, ends, inputs)}
    type_, code, made_by = steps.run_formula(step, site, frame.scope, passes)
    how = way_to_join(step.entry)
    place = Place(step, how, tuple(inputs), site, frame, f"{parallel.path}.{how}")
    return place.leaf(
        "formula", type_, title=how, formula=code, made_by=made_by, is_module=False
    )


def custom(place: Place) -> Node:
    made, type_ = run_custom(place.step, place.site, place.frame.scope)
    title = f"{made.module}.{made.class_name}"
    return place.leaf("custom", type_, title=title, options=tuple(made.args.items()))
