"""Time a training step of generated models beside their hand-written twins.

    python -m benchmarks.generated_models

A step is forward, backward and SGD on one thread. The two models take turns step by
step, in alternating order, and the ratio is the median over those pairs.
"""

import statistics
import time

import torch

from tests.compiler.gallery import twins
from tests.compiler.gallery.models import CASES, as_tuple, draw_inputs, generated

SECONDS = 8
GPT = {"vocab_size": 1000, "context": 128, "width": 128, "depth": 4, "heads": 4}
# The arguments, one sample's shapes and the batch size.
WORK = {
    "xor": ({}, [[2]], 4),
    "fcn": ({}, [[10]], 64),
    "fcn_sequential": ({}, [[10]], 64),
    "mnist_mlp": ({}, [[1, 28, 28]], 64),
    "mnist_cnn": ({}, [[1, 28, 28]], 16),
    "vae": ({}, [[784]], 64),
    "resnet18": ({}, [[3, 64, 64]], 4),
    "unet": ({"base": 8}, [[3, 64, 64]], 4),
    "lstm_language_model": ({"vocab_size": 1000}, [(1000, [32])], 8),
    "gpt2": (GPT, [(1000, [64])], 4),
}


def stepper(model, inputs):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def step():
        start = time.perf_counter()
        optimizer.zero_grad()
        sum(out.square().mean() for out in as_tuple(model(*inputs))).backward()
        optimizer.step()
        return time.perf_counter() - start

    return step


def main():
    torch.set_num_threads(1)
    print("| Model | Generated | By hand | Ratio |\n|---|--:|--:|--:|")
    for stem, (arguments, shapes, batch) in WORK.items():
        twin = CASES[stem].twin
        model, inputs = generated(stem)(**arguments), draw_inputs(shapes, batch)
        ours = stepper(model, inputs)
        theirs = stepper(twins.copy_weights(model, twin(**arguments)), inputs)
        pairs, end = [], time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            pairs += [(ours(), theirs()), (theirs(), ours())[::-1]]
        times = [
            f"{statistics.median(each) * 1e3:.2f} ms"
            for each in zip(*pairs, strict=True)
        ]
        ratio = statistics.median(a / b for a, b in pairs)
        print(f"| `{stem}` | {' | '.join(times)} | {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
