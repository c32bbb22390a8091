import io
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from fcgen.runs.pictures import draw_confusion, draw_losses, draw_predicted
from fcgen.runs.progress import Progress
from fcgen.runs.scores import Comparison


@pytest.mark.parametrize(
    "losses",
    [[0.5], [0.0, 0.0], [0.25, 0.25], [3, 2, 2.5], np.geomspace(0.3, 1e-4, 300_000)],
)
def test_the_curve_stays_in_the_picture(losses):
    svg = draw_losses("<b>&\x1b", "mse", [losses], [])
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
    curve = ElementTree.fromstring(draw_losses("", "mse", [losses], [])).find(
        "{*}polyline"
    )
    assert len({point.split(",")[1] for point in curve.get("points").split()}) == 2


@pytest.mark.parametrize("terminal", [True, False])
def test_a_bar_on_a_terminal_and_few_lines_in_a_log(terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    progress = Progress(stream, 1000, done=[0])
    for epoch in range(1, 1001):
        history = SimpleNamespace(
            epochs=epoch, loss=[0.5], validation_loss=[], stopped=None
        )
        progress.update(0, history, now=0)
    progress.close()
    shown = stream.getvalue()
    assert ("\r" in shown, shown.count("\n")) == (terminal, 1 if terminal else 20)
    assert "epoch 1,000/1,000  loss 0.5" in shown


def test_the_confusion_matrix_has_a_row_for_each_true_class_and_keeps_labels_text():
    labels = ["<script>&", "=1+1\x00"]
    found = Comparison(np.array([0, 0, 0, 1]), np.array([0, 1, 1, 1]), labels, [])
    picture = ElementTree.fromstring(draw_confusion("Net", found))
    counts = picture.findall("{*}text[@class='count']")
    assert [cell.text for cell in counts] == ["1", "2", "0", "1"]
    assert counts[0].get("y") == counts[1].get("y")
    assert {"<script>&", "=1+1\\x00"} <= {e.text for e in picture.findall("{*}text")}


def test_pictures_stay_small_for_many_classes_and_rows():
    classes = np.arange(100_000) % 5000
    found = Comparison(classes, classes, list(map(str, range(5000))), [])
    assert "20 of 5000 classes" in (svg := draw_confusion("Net", found))
    assert len(svg) < 150_000
    assert len(draw_predicted("Net", "y", found._replace(labels=[]))) < 150_000


def test_each_target_has_a_panel_in_which_a_right_prediction_lies_on_the_diagonal():
    truth = np.array([[1.0, 5e6], [2.0, 5e6], [4.0, 5e6]])
    found = Comparison(truth, truth + [0, 1e6], [], ["<a>", "b"])
    panels = ElementTree.fromstring(draw_predicted("Net", "", found)).findall("{*}g")
    right, too_high = (
        [
            float(dot.get("cx")) + float(dot.get("cy"))
            for dot in p.findall("*/{*}circle")
        ]
        for p in panels
    )
    assert right == pytest.approx([320] * 3) and max(too_high) < 320
    assert "true <a>" in [text.text for text in panels[0].findall("{*}text")]
