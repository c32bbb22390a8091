import io
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from fcgen.runs.picture import draw_losses
from fcgen.runs.progress import Progress


@pytest.mark.parametrize(
    "losses",
    [[0.5], [0.0, 0.0], [0.25, 0.25], [3, 2, 2.5], np.geomspace(0.3, 1e-4, 300_000)],
)
def test_the_curve_stays_in_the_picture(losses):
    svg = draw_losses("<b>&\x1b", "mse", losses, [])
    picture = ElementTree.fromstring(svg)
    assert picture.find("{*}text").text == "<b>&\\x1b"
    points = picture.find("{*}polyline").get("points").split()
    x, y = np.array([point.split(",") for point in points], float).T
    assert 0 < x.min() <= x.max() < 640 and 0 < y.min() <= y.max() < 400
    assert (y[0] < y[-1]) == (losses[0] > losses[-1])
    assert len(svg) < 30_000


def test_a_long_run_keeps_its_spike():
    losses = np.ones(100_000)
    losses[54_321] = 2
    curve = ElementTree.fromstring(draw_losses("", "mse", losses, [])).find(
        "{*}polyline"
    )
    assert len({point.split(",")[1] for point in curve.get("points").split()}) == 2


@pytest.mark.parametrize("terminal", [True, False])
def test_a_bar_on_a_terminal_and_few_lines_in_a_log(terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    progress = Progress(stream, 1000)
    for epoch in range(1, 1001):
        history = SimpleNamespace(
            epochs=epoch, loss=[0.5], validation_loss=[], stopped=None
        )
        progress.update(history, now=0)
    progress.close()
    shown = stream.getvalue()
    assert ("\r" in shown, shown.count("\n")) == (terminal, 1 if terminal else 20)
    assert "epoch 1,000/1,000  loss 0.5" in shown
