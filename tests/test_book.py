"""Small versions of the examples, held to published and independently computed figures."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples")
    return importlib.import_module


def agrees(share, reference, runs):
    """Within four standard errors, and the reference's own rounding."""
    return abs(share - reference) <= 4 * np.sqrt(reference * (1 - reference) / runs) + 0.005


def test_windy(example):
    standing = example("windy").experiment(50).ranking[0]
    assert standing.rows["value"].max() == -15
    assert standing.curves.lengths.mean.sum() == pytest.approx(8000, rel=0.15)  # the book's figure


def test_cliff(example):
    comparison = example("cliff").experiment(300)
    for algorithm, reference in {
        "q-learning": -50.3,
        "sarsa": -26.9,
        "expected-sarsa": -20.8,
    }.items():
        late = comparison[algorithm].curves.returns.mean[400:]
        assert abs(late.mean() - reference) <= 4 * late.std() / 10 + 0.3
    assert set(comparison["q-learning"].rows["value"]) == {-13}
    assert set(comparison["expected-sarsa"].rows["value"]) == {-15}
    assert agrees((comparison["sarsa"].rows["value"] == -17).mean(), 0.77, 300)
    assert agrees(comparison["sarsa"].share_unbounded, 0.16, 300)


def test_figure_6_3(example):
    comparison = example("step_size_sweep").experiment(100, (0.1, 0.5, 1.0))
    references = {
        "q-learning": (-150, -81, -75),
        "sarsa": (-139, -72, -73),
        "expected-sarsa": (-135, -56, -44),
    }
    for algorithm, row in references.items():
        for alpha, reference in zip((0.1, 0.5, 1.0), row, strict=True):
            mean, _, high = comparison[f"{algorithm}, alpha {alpha}"].learning_return
            assert abs(mean - reference) <= 2 * (high - mean) + 0.5


def test_maximization_bias(example):
    single, double = (
        example("maximization_bias").share_going_left(a, 200) for a in ("q-learning", "double-q")
    )
    assert agrees(single.max(), 0.94, 200)
    assert agrees(single[-10:].mean(), 0.12, 600) and agrees(double[-10:].mean(), 0.07, 600)


def test_dyna_maze(example):
    maze = example("dyna_maze")
    needed = [maze.episodes_needed(lengths) for lengths in maze.experiment(100).values()]
    assert needed == pytest.approx([25, 5, 3], rel=0.25)  # the book says "about"


def test_a_constant_step_size_stalls(example):
    constant, decaying = (
        example("robbins_monro").q_errors(a, 10, (2e4, 2e6)) for a in (0.1, "linear:10")
    )
    assert constant[1] > constant[0] / 2 and decaying[1] < decaying[0] / 5
