"""Every kind of layer. To add one, add an entry to the `KINDS` of a file here."""

from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers import (
    activation,
    attention,
    conv,
    dense,
    dropout,
    norm,
    pool,
    recurrent,
    reshaping,
    resizing,
)
from fcgen.compiler.catalog.options import fold_spelling

BY_TOPIC: dict[str, tuple[Kind, ...]] = {
    "Dense layers and embeddings": dense.KINDS,
    "Activations": activation.KINDS,
    "Normalisation": norm.KINDS,
    "Dropout": dropout.KINDS,
    "Convolutions": conv.KINDS,
    "Pools": pool.KINDS,
    "Padding and upsampling": resizing.KINDS,
    "Recurrent layers": recurrent.KINDS,
    "Attention": attention.KINDS,
    "Reshaping": reshaping.KINDS,
}
KINDS: dict[str, Kind] = {
    kind.name: kind for topic in BY_TOPIC.values() for kind in topic
}
_BY_SPELLING = {fold_spelling(name): kind for name, kind in KINDS.items()}


def find_kind(word: str) -> Kind | None:
    """The kind that the word names, whatever its case and underscores."""
    return _BY_SPELLING.get(fold_spelling(word))
