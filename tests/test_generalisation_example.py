import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "generalisation.py"


def test_a_network_given_coordinates_is_right_where_the_table_only_guesses(tmp_path):
    pytest.importorskip("torch")
    shares = runpy.run_path(str(EXAMPLE))["main"](tmp_path / "picture.png", steps=800)
    (table,), (coordinates,), _ = shares.values()
    assert table < 0.6 < coordinates
    assert (tmp_path / "picture.png").exists()
