"""Small classes that let a step stand in an nn.Sequential, adding no level to a key."""

from fcgen.compiler.emit.calls import call_layer
from fcgen.compiler.emit.code import ClassCode, Line
from fcgen.compiler.resolve.definitions import LayerDef
from fcgen.compiler.symbolic import show

RESIDUAL = ClassCode(
    "Residual",
    "nn.Sequential",
    "Adds its input to what its layers give.",
    forward_signature=Line("def forward(self, input: Tensor) -> Tensor:"),
    forward=(
        Line("x = input"),
        Line("for layer in self:"),
        Line("x = layer(x)", 1),
        Line("out: Tensor = input + x"),
        Line("return out"),
    ),
)


def adapter(layer: LayerDef) -> ClassCode:
    """A subclass of a recurrent or attention layer that takes and gives one tensor."""
    name = "Causal" * bool(layer.options.get("causal")) + layer.torch_class
    if layer.kind.calling == "recurrent":
        name += "State" if layer.options["returns"] == "last" else "Output"
    call = call_layer(layer, "self", "super().forward", ["x"], {}, str, show)
    lines = (
        *call.before,
        f"out: Tensor = {call.value}{'[0]' * call.is_pair}",
        "return out",
    )
    signature = "def forward(self, x: Tensor) -> Tensor:"
    return ClassCode(
        name.replace("MultiheadAttention", "SelfAttention"),
        f"nn.{layer.torch_class}",
        forward_signature=Line(signature, comment="type: ignore[override]"),
        forward=tuple(map(Line, lines)),
    )
