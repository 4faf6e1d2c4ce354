"""Lifting the update and the choice out of a training loop, as functions that can be checked."""

import ast
import copy
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tabq.checking.roles import STEP, role_of
from tabq.checking.source import binds, names_in, needed, reads, words_in

_RETURNED = {  # by `step`, in the conventions that have that many values
    3: ("next_state", "reward", "done"),
    4: ("next_state", "reward", "done"),
    5: ("next_state", "reward", "terminated", "truncated"),
}
_ENDS = ("done", "terminated", "truncated")
_GIVEN = (*STEP, *_ENDS, "time")


class Loop(NamedTuple):
    """A loop's body, cut at the line that steps the environment."""

    before: list[ast.stmt]
    step: ast.Assign
    after: list[ast.stmt]
    roles: dict[str, str]  # of the names on that line

    def update(self, calling: str | None = None) -> ast.FunctionDef | None:
        """The lines that store into Q, or that call the function named."""

        def learns(node: ast.AST) -> bool:
            if isinstance(node, ast.Call):
                return calling in words_in(node.func)
            is_store = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            return is_store and "q" in map(role_of, words_in(node.value))  # type: ignore[attr-defined]

        last = [at for at, line in enumerate(self.after) if any(map(learns, ast.walk(line)))]
        if not last:
            return None

        stores = [part for part in ast.walk(self.after[last[-1]]) if learns(part)]
        unnamed = [n for n in sorted(names_in(stores[0])) if self._role(n) is None and n != "self"]
        has_state = "state" in map(self._role, names_in(stores[0]))
        if len(unnamed) == 1 and not has_state and isinstance(stores[0], ast.Subscript):
            for name in {*unnamed} - set().union(*map(binds, self.after)):
                self.roles[name] = "state"  # as in Q[prev, action]

        def matters(line: ast.stmt) -> bool:
            leaves = any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(line))
            at_end = any(self._role(name) in _ENDS for name in reads(line))
            return any(map(learns, ast.walk(line))) or (leaves and at_end)

        return self._lifted(self.after[: last[-1] + 1], matters, ("next_state", "reward"))

    def choice(self) -> ast.FunctionDef | None:
        action = next((name for name, role in self.roles.items() if role == "action"), "")
        lines = [line for line in self.before if action in binds(line)]
        if not any("epsilon" in map(role_of, words_in(line)) for line in lines):
            return None
        end = ast.copy_location(ast.Return(ast.Name(action, ast.Load())), lines[-1])
        return self._lifted([*self.before, end], lambda line: line is end, ("state",))

    def _role(self, name: str) -> str | None:
        return self.roles.get(name) or role_of(name)

    def _lifted(
        self, lines: list[ast.stmt], matters: Callable[[ast.stmt], bool], inputs: tuple[str, ...]
    ) -> ast.FunctionDef:
        """Lines that shape the reward, bin the state or decay a setting only make the inputs."""
        fixed = {*inputs, "alpha", "gamma", "epsilon"}
        core = [line for line in lines if matters(line)]
        others = [line for line in lines if not fixed & set(map(self._role, binds(line)))]
        others = [line for line in others if "self" not in binds(line)]
        support = needed(others, set().union(*map(reads, core)))
        kept = copy.deepcopy([line for line in lines if line in core or line in support])
        given, bound = [], set[str]()
        for line in kept:
            for node in ast.walk(line):
                if isinstance(node, ast.Name) and (role := self._role(node.id)) in _GIVEN:
                    node.id = "episode" if role == "time" else role
            given += sorted(reads(line) - bound)
            bound |= binds(line)
        parameters = [name for name in ("self", *STEP, *_ENDS, "episode") if name in given]
        tables = sorted(n for line in kept for n in names_in(line) if role_of(n) == "q")
        shared = f"global {', '.join(tables)}" if tables else "pass"
        # A loop of one round, so that `break` and `continue` still have one to leave.
        text = f"def loop({', '.join(parameters)}):\n {shared}\n for _ in [0]: pass"
        function = ast.increment_lineno(ast.parse(text), kept[0].lineno - 1).body[0]
        assert isinstance(function, ast.FunctionDef) and isinstance(function.body[1], ast.For)
        function.body[1].body = kept
        function.name = f"loop_at_line_{kept[0].lineno}"
        return ast.fix_missing_locations(function)


def loops_in(tree: ast.AST) -> Iterator[Loop]:
    for loop in ast.walk(tree):
        for at, line in enumerate(loop.body if isinstance(loop, ast.For | ast.While) else ()):
            match line:
                case ast.Assign([ast.Tuple(targets)], ast.Call(function, arguments)):
                    names = [getattr(target, "id", "_") for target in targets]
                    is_step = "step" in words_in(function) or "reward" in map(role_of, names)
                    if is_step:
                        roles = _roles(names, "step" in words_in(function), arguments)
                        yield Loop(loop.body[:at], line, loop.body[at + 1 :], roles)  # type: ignore[attr-defined]


def _roles(names: list[str], is_usual: bool, arguments: list[ast.expr]) -> dict[str, str]:
    by_place = dict(zip(names, _RETURNED.get(len(names), ()) if is_usual else (), strict=False))
    by_name = {name: role for name in names if (role := role_of(name)) in ("reward", "next_state")}
    passed = (name for argument in arguments for name in names_in(argument))
    roles = by_place | by_name | {name: "action" for name in passed if role_of(name) == "action"}
    return {name: role for name, role in roles.items() if name != "_"}
