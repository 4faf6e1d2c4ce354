"""Whatever a link or a message holds, the answer is a frame or a clear error."""

import json
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lab_tab import Tab

from tabq import TabqError
from tabq.laboratory.scene import SETTINGS
from tabq.laboratory.session import COMMANDS, Session

generated = settings(max_examples=200)

WORDS = ["up", "wall", "reward", "start", "sarsa", "random", "optimistic", "linear:5", "cliff"]
maps = st.text("SG.#HCa \n:=", max_size=20).map(lambda text: f"legend: a=2\nS{text}\n")
plain = st.one_of(
    st.integers(-2, 40),
    st.floats(0, 1),
    st.sampled_from([*WORDS, 1e99, -1e308, 10**400, "1e999999999", "\ud800", None, True]),
    st.floats(),
    st.text(max_size=8),
    maps,
)
names = st.sampled_from([*SETTINGS, "problem", "slip", "step_reward", "nonsense"])
setups = st.dictionaries(names, plain, max_size=2)
anything = st.one_of(plain, setups, st.lists(plain, max_size=3), st.lists(st.integers(0, 15)))
changes = st.lists(st.tuples(st.integers(0, 6) | plain, setups | anything), max_size=3)
ARGUMENTS = {
    "step": ["count"],
    "seek": ["step"],
    "move": ["move"],
    "set": ["settings"],
    "paint": ["cells", "brush", "reward"],
    "resize": ["width", "height"],
    "map": ["text"],
    "open": ["problem"],
    "rival": ["settings"],
    "history": ["state", "action", "learner"],
    "size": ["values", "variables", "actions"],
}


def is_answered(message):
    try:
        json.dumps(Session().answer(message), allow_nan=False)
    except TabqError as error:
        assert len(str(error).split()) > 2, "an error must say what is wrong"
        return False
    return True


@pytest.fixture
def answer_or_error():
    """A lab that refused everything would give no traceback either, so some must be answered."""
    answered = []
    yield lambda message: answered.append(is_answered(message))
    assert any(answered) and not all(answered)


@settings(max_examples=40)
@given(
    st.floats(0.01, 1),
    st.floats(0, 0.99),
    st.integers(0, 50),
    st.sampled_from(["sarsa", "q-learning"]),
)
def test_a_sound_link_opens_the_scene_that_it_names(alpha, gamma, step, algorithm):
    fields = {"alpha": alpha, "gamma": gamma, "algorithm": algorithm}
    learner = Tab(urlencode(fields | {"step": step})).learner
    assert {name: learner["settings"][name] for name in fields} == fields


@generated
@given(setups, changes, st.none() | setups, st.sampled_from(["show", "export", "reset"]))
def test_generated_links(answer_or_error, setup, changes, rival, command):
    fields = setup | {"step": 7, "changes": json.dumps(changes), "rival": json.dumps(rival)}
    answer_or_error({"do": command, "scene": urlencode(fields, errors="surrogatepass")})


@generated
@given(st.data())
def test_damaged_links(answer_or_error, data):
    link = 'problem=S.%0A.G%0A&alpha=0.5&step=9&end=12&changes=[[2,"up"],[3,{"gamma":0.5}]]'
    cut = data.draw(st.integers(0, len(link)))
    rest = link[cut + data.draw(st.integers(0, 20)) :]
    answer_or_error({"do": "show", "scene": link[:cut] + data.draw(st.text(max_size=2)) + rest})


@settings(generated, max_examples=400)
@given(
    st.sampled_from([command for command in COMMANDS if command not in ("advice", "bands")]),
    st.data(),
)
def test_generated_messages(answer_or_error, command, data):
    arguments = {name: data.draw(anything) for name in ARGUMENTS.get(command, [])}
    answer_or_error({"do": command, "scene": "step=20", **arguments})


@pytest.mark.parametrize(
    "message",
    [
        {"do": "step", "count": 3},
        {"do": "seek", "step": 5},
        {"do": "move", "move": "up"},
        {"do": "set", "settings": {"gamma": 0.5}},
        {"do": "paint", "cells": [5], "brush": "wall"},
        {"do": "resize", "width": 5, "height": 3},
        {"do": "map", "text": "S.\n.G\n"},
        {"do": "open", "problem": "cliff"},
        {"do": "rival", "settings": {"algorithm": "sarsa"}},
    ],
    ids=lambda message: message["do"],
)
def test_a_sound_message_changes_the_scene(message):
    tab = Tab("step=20")
    before = tab.link
    tab.do(message.pop("do"), **message)
    assert tab.link != before


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("nonsense", "name=value"),
        ("gama=0.5", "Did you mean gamma"),
        ("gamma=nan", "gamma must be a finite number"),
        ("seed=1&seed=2", "twice"),
        ("step=1e12", "step must be at most 1,000,000,000"),
        ("algorithm=dyna-q&planning_steps=1e6", "planning_steps must be at most 100"),
        ("problem=S?G%0A", "Line 1, column 2"),
        ("problem=S" + "." * 30 + "%0A", "up to 30x30"),
        ('changes=[[3,"up"', "damaged or cut short"),
        ("changes=" + "[" * 100_000, "damaged or cut short"),
        ('changes=[[3,"up"],[3,"up"]]', "must be at least 4"),
        ('step=5&changes=[[3,"jump"]]', "Unknown move 'jump'"),
        ('step=5&changes=[[3,{"problem":"cliff"}]]', "shape"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_link_names_its_fault(link, message):
    with pytest.raises(TabqError, match=message):
        Tab(link)


def test_a_link_can_open_no_file_and_import_no_module(tmp_path):
    (tmp_path / "map.txt").write_text("SG\n")
    for problem in (tmp_path / "map.txt", "this:Env-v0", "Taxi-v4"):
        with pytest.raises(TabqError, match="no world called"):
            Tab(urlencode({"problem": problem}))
