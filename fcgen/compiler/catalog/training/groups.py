"""What the names under a recipe's `param_groups` mean."""

from collections.abc import Collection

from fcgen.text import suggest

ALL_NORMS = "norms"


def is_in_group(key: str, name: str) -> bool:
    return f".{name}." in f".{key}."


def why_empty(name: str, keys: Collection[str]) -> tuple[str, str] | None:
    """A message and help, if none of these parameters is in the group."""
    suits_any_model = name in (ALL_NORMS, "bias")
    if suits_any_model or any(is_in_group(key, name) for key in keys):
        return None
    parts = dict.fromkeys(part for key in keys for part in key.split("."))
    return (
        f"param_groups names {name}, which is in no parameter's key",
        suggest(name, [ALL_NORMS, *(p for p in parts if not p.isdigit())], "names"),
    )
