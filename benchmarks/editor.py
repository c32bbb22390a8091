"""Time `fcgen lsp` from an edit to its diagnostics, and watch its memory. For Linux.

    python -m benchmarks.editor [EDITS]

Each edit gives a param a value that it has not had, so nothing can be reused.
"""

import re
import statistics
import sys
import time
from pathlib import Path

from tests.editor.client import Editor

SPECS = Path(__file__).parent.parent.absolute() / "specs"
EDITED = {"gpt2.yaml": "  vocab_size: 50257", "resnet18.yaml": "  num_classes: 1000"}
ROUNDS = 200


def version(name, number):
    """A valid spec, so that every stage runs. Its count of parameters is another."""
    text, line = (SPECS / name).read_text(), EDITED[name]
    text = text.replace("{parameters: ", "{max_parameters: 9")
    return text.replace(line, f"{line.split(':')[0]}: {number + 2}")


def cpu_seconds(editor):
    threads = Path(f"/proc/{editor.process.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def megabytes(editor):
    status = Path(f"/proc/{editor.process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def time_edits(editor, name):
    times, cpu = [], cpu_seconds(editor)
    for number in range(ROUNDS):
        text, start = version(name, number), time.perf_counter()
        assert editor.check(SPECS / name, text) == []
        times.append(1000 * (time.perf_counter() - start))
    cpu = 1000 * (cpu_seconds(editor) - cpu) / ROUNDS
    editor.close(SPECS / name)
    print(
        f"{name}: median {statistics.median(times):.1f} ms, 95th percentile "
        f"{statistics.quantiles(times, n=20)[-1]:.1f} ms, CPU {cpu:.1f} ms"
    )


def watch_memory(editor, edits):
    """With new names and half-typed lines too, and the hints that an editor asks for."""
    path = SPECS / "lstm_language_model.yaml"
    written = path.read_text()
    for number in range(1, edits + 1):
        text = version("resnet18.yaml", number) if number % 21 == 0 else written
        text = re.sub(r"\b(seq|height)\b", rf"\g<1>{number}", text)
        editor.check(path, text if number % 2 else text[: number % len(text)])
        editor.hints(path)
        if number % (edits // 10) == 0:
            print(f"after {number:,} edits: {megabytes(editor):.1f} MB", flush=True)


if __name__ == "__main__":
    editor = Editor()
    for name in EDITED:
        time_edits(editor, name)
    watch_memory(editor, int(sys.argv[1]) if sys.argv[1:] else 10_000)
    editor.quit()
