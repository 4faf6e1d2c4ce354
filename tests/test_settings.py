"""All that follows from a setting's one declaration."""

import inspect

import pytest
import typer.main

import tabq
from tabq import TabqError
from tabq.cli.main import app
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import declared

SETTINGS = declared(TrainSettings)


def test_each_is_an_option_and_a_documented_keyword():
    options = {option.name for option in typer.main.get_command(app).commands["train"].params}
    assert {name for name, setting in SETTINGS.items() if setting.metavar is not None} <= options
    assert SETTINGS.keys() <= inspect.signature(tabq.train).parameters.keys()
    assert "planning_steps : int\n    For dyna-q" in tabq.train.__doc__


@pytest.mark.parametrize("call", [tabq.train, tabq.compare])
@pytest.mark.parametrize(
    ("typo", "meant"),
    [("step", "steps"), ("episode", "episodes"), ("slips", "slip"), ("batchsize", "batch_size")],
)
def test_a_misspelt_name_gets_the_right_hint(call, typo, meant):
    with pytest.raises(TabqError, match=f"Did you mean {meant}\\?"):
        call("gridworld", **{typo: 1})


def test_a_list_valued_setting_sweeps_as_a_list_of_lists():
    def labels(wind):
        comparison = tabq.compare("gridworld", wind=wind, alpha=0.1, steps=10, seeds=1)
        return {standing.label for standing in comparison.ranking}

    assert labels([[0, 0, 0, 0], [0, 1, 1, 0]]) == {"wind [0, 0, 0, 0]", "wind [0, 1, 1, 0]"}
    assert labels([0, 1, 1, 0]) == {"q-learning"}


def test_the_report_says_when_alpha_changes_another_setting():
    run = tabq.train("FrozenLake-v1", gamma=1, alpha=0.1, steps=10)
    assert run.settings["free_step_gamma"] == 1
    assert any("free_step_gamma is 1" in note for note in run.summary()["notes"])
