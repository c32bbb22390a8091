"""The `fcgen` process."""

import gc
import sys


def run() -> int:
    # Importing makes many objects and no garbage, and at exit nothing needs sweeping.
    gc.set_threshold(200_000)
    from fcgen.cli import main

    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
