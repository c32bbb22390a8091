import gc
import sys


def lsp() -> None:
    """Serve an editor with shapes, errors and completion (LSP)."""
    from fcgen.editor.features import server

    # Other commands put off collecting garbage, as they soon end. This one does not.
    gc.freeze()
    gc.set_threshold(10_000)
    # pygls closes the stream that it writes to.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        server.start_io(stdout=stdout)
