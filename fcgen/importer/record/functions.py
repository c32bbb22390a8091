"""What a function of torch does, as far as its name tells."""

from torch import Tensor

from fcgen.importer.record.graph import Passed

# A function with one of these in its name gives other values each time.
_RANDOM = ("rand", "dropout", "normal", "uniform", "bernoulli", "empty", "multinomial")


def name_of(function: Passed) -> str:
    """A property, such as `x.shape`, arrives as the `__get__` of its descriptor."""
    name: str = getattr(function, "__name__", str(function))
    return str(function.__self__.__name__) if name == "__get__" else name


def is_random(name: str) -> bool:
    return any(word in name for word in _RANDOM)


def is_write(name: str) -> bool:
    """Whether it changes a tensor's values in place. `x += y` arrives as `add_`."""
    is_method = name.endswith("_") and not name.endswith(("__", "requires_grad_"))
    return is_method or name in ("__setitem__", "__iand__", "__ior__")


def address(tensor: Tensor) -> int:
    """Of its memory, which views and `nn.Parameter(tensor)` share."""
    return tensor.untyped_storage().data_ptr()
