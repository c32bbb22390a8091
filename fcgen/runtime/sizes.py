"""Values for the sizes that a spec leaves free, so that its model can be tried."""

from collections.abc import Callable, Iterator

from fcgen.compiler.pipeline import Compilation
from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal

_COMMON_SIZES = (8, 16, 32, 64, 128, 224, 256, 512, 1024)
_TRIAL_SIZES = (*_COMMON_SIZES, *range(7, 0, -1), *range(9, 64))


def sized_networks(
    network: Network, compile_with: Callable[[dict[str, int]], Compilation]
) -> Iterator[Network]:
    """The network at each of some small sizes that it accepts. There is at least one."""
    free, found = network.free_sizes, False
    for size in _TRIAL_SIZES:
        # What holds for one even size throughout may fail for odd and unequal ones.
        uneven = {name: size + 1 + 2 * n for n, name in enumerate(free)}
        for sizes in (dict.fromkeys(free, size), uneven):
            if sized := compile_with(sizes).network:
                found = True
                yield sized
    if not found:
        raise Refusal(
            f"found no input that {network.root.span.path} accepts, to compare the "
            "outputs on",
            "give one that it does: " + " ".join(f"--set {name}=N" for name in free),
        )
