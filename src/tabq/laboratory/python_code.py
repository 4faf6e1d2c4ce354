"""Python that reproduces a scene's table."""

from itertools import groupby

from tabq.laboratory.scene import Change, Scene, Setup, checked, differences
from tabq.laboratory.timeline import Moment
from tabq.laboratory.worlds import NAMED, world_of


def python_code(scene: Scene) -> str:
    lines = ["import tabq"]
    for name, own in zip(("run", "rival"), scene.of_each_learner(), strict=False):
        lines += ["", *_statements(own, name)]
        # Row by row, since NumPy prints only the ends of a large table.
        lines += [f"for cell, values in enumerate({name}.q):", "    print(cell, *values)"]
    return "\n".join(lines) + "\n"


def _statements(scene: Scene, name: str) -> list[str]:
    changes = [change for change in scene.changes if _shows_by(change, scene.step)]
    setup = scene.origin
    # `train` ends by grading, so it needs a map that has an answer.
    if scene.step and not changes and Moment.first(setup).answer.exact:
        call = _call("tabq.train", setup | {"steps": scene.step})
        return [f"{name} = {call}"]

    lines, steps = [f"{name} = {_call('tabq.Experiment', setup)}"], 0
    for at, what in changes:
        lines += [f"{name}.run(steps={at - steps})"] if at > steps else []
        if isinstance(what, str):
            world = world_of(setup["problem"])
            move = what.strip().lower()
            named = move in world.mdp.actions  # Gymnasium's actions are plain numbers
            lines.append(f"{name}.step({move if named else world.grid.moves.index(move)!r})")
        else:
            previous, setup = setup, checked(setup | what)
            lines.append(_call(f"{name}.change", differences(previous, setup)))
        steps = at + isinstance(what, str)
    lines += [f"{name}.run(steps={scene.step - steps})"] if scene.step > steps else []
    return _rolled_up(lines)


def _shows_by(change: Change, step: int) -> bool:
    """New settings act on later steps only, but a new map blanks the rows of its walls at once."""
    is_new_map = isinstance(change.what, dict) and "problem" in change.what
    return change.at < step or (change.at == step and is_new_map)


def _rolled_up(lines: list[str]) -> list[str]:
    """A key held down becomes a loop."""
    rolled = []
    for line, repeats in groupby(lines):
        count = len(list(repeats))
        rolled += [f"for _ in range({count}):", f"    {line}"] if count > 2 else [line] * count
    return rolled


def _call(function: str, setup: Setup) -> str:
    settings = dict(setup)
    problem = settings.pop("problem", None)
    arguments = [f"{name}={value!r}" for name, value in settings.items()]
    if problem in NAMED:
        arguments.insert(0, repr(problem))
    elif problem:
        arguments.insert(0, "\n    ".join(map(repr, problem.splitlines(keepends=True))))
    short = f"{function}({', '.join(arguments)})"
    if len(short) <= 70 and "\n" not in short:
        return short
    return "\n    ".join([f"{function}(", *(f"{argument}," for argument in arguments)]) + "\n)"
