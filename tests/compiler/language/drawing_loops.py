"""The part of random specs that is `parallel`, and repeats that carry and collect."""

from dataclasses import replace


def header(drawer):
    """What a loop runs over, and those of its variables that can be a width."""
    one, two = drawer.name(), drawer.name()
    return drawer.pick(
        ({"times": drawer.pick("depth", "k", 2)}, []),
        ({"for": one, "in": drawer.pick("ws", "[4] + ws", [2, 4])}, [one]),
        ({"for": one, "in": drawer.pick("reversed(ws)", "range(1, k + 1)")}, [one]),
        ({"for": [one, two], "in": "enumerate(ws)"}, [two, f"({one} + 1)"]),
        ({"for": one, "in": drawer.pick("range(k)", "range(2)")}, [f"({one} + 1)"]),
    )


def parallel(drawer, place):
    loop, names = header(drawer)
    free = {"results": {}, "modules": {}, "tensor": "", "masks": False}
    outer = replace(place, **free) if place.chain else place
    inner = drawer.inside(outer, chain=False, flat=False, loops=place.loops + names)
    layers = drawer.layers(inner, drawer.pick(1, 1, 2, 2, 3))
    joins = [{}, {"dim": -1}, {"join": "concat", "dim": -1}, {"join": "add"}]
    joins += [{"join": "mean"}]
    if inner.rank < 4 and not place.keep:
        joins += [{"join": "stack"}, {"join": "stack", "dim": -1}]
    join = drawer.pick(*joins)
    rank = inner.rank + (join.get("join") == "stack")
    return {"parallel": loop | join | {"layers": layers}}, rank


def loop_and_readers(drawer, place):
    """A repeat that gives several things, and layers that make one tensor of them."""
    return drawer.pick(carrying, collecting, collecting)(drawer, place)


def collector(drawer, place):
    """A named repeat with a list called `kept`."""
    loop, names = header(drawer)
    inner = drawer.inside(place, keep=True, loops=place.loops + names)
    layers, collect = drawer.layers(inner, drawer.pick(0, 0, 1)), []
    if inner.depth < 3 and drawer.chance(0.3):
        layers.append(collector(drawer, inner))
        collect.append(f"{layers[-1]['name']}.kept")
    if not collect or drawer.chance(0.5):
        entry, _ = drawer.pick(drawer.layer, drawer.formula, drawer.block)(inner)
        when = {"when": drawer.condition(inner)} if drawer.chance(0.3) else {}
        layers.append({"name": "kept", **when, **entry})
        collect.insert(drawer.pick(0, 1), "kept")
    layers += drawer.layers(inner, drawer.pick(0, 0, 1))
    when = {"when": drawer.condition(place)} if drawer.chance(0.15) else {}
    repeat = loop | {"collect": collect, "layers": layers}
    return {"name": drawer.name(), **when, "repeat": repeat}


def collecting(drawer, place):
    entries = [collector(drawer, place)]
    if drawer.chance(0.15):
        entries.append({"name": drawer.name(), "use": entries[0]["name"]})
    kept, dim = f"{entries[-1]['name']}.kept", drawer.pick(1, -1, -1)
    picked = f"cat([prev, {kept}[-1 - at]], dim={dim}) if at < len({kept}) else prev"
    going_back = {
        "for": "at",
        "in": drawer.pick("range(len(ws))", "range(k)"),
        "layers": [{"expr": picked}, {"linear": drawer.width(place)}],
    }
    reader = drawer.pick(
        {"repeat": going_back},
        {"expr": f"cat({kept}, dim={dim})"},
        {"expr": f"cat([prev, *{kept}], dim={dim})"},
        {"expr": f"cat([*{kept}[::-2], prev], dim={dim})"},
        {"concat": {"of": [kept, "prev"], "dim": dim}},
        {"expr": f"stack({kept}, dim=-1).flatten(-2)"},
        {"expr": f"{kept}[k - 1] * len({kept})"},
        {"expr": f"{kept}[-1][:, k - 1:]"},
    )
    return [*entries, reader]


def carrying(drawer, place):
    name, flow = f"Pair{drawer.name().title()}", drawer.name()
    block, inner = drawer.empty_block(place.rank, place.depth + 1, with_other=True)
    block["layers"] = [
        *drawer.layers(inner, drawer.pick(0, 1)),
        {"name": "first", **drawer.layer(inner)[0]},
        {"name": "second", "expr": drawer.pick("other * 2", "cat([other, first], -1)")},
    ]
    block["outputs"] = drawer.pick(["first", "second"], ["second", "first"])
    drawer.blocks[name] = block, None, None
    loop, names = header(drawer)
    call = {name: {"w": drawer.pick("w", *names)}}
    others = [each for each, rank in place.results.items() if rank == place.rank]
    repeat = loop | {"layers": [call]}
    return [
        {
            "name": flow,
            "from": ["prev", drawer.pick("prev", *others)],
            "repeat": repeat,
        },
        {"expr": f"cat([{flow}.first, {flow}.second], dim=-1)"},
    ]
