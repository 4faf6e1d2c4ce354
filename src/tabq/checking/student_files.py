"""Checking a file: by watching it train, or failing that, by calling its functions."""

import ast
import inspect
import re
from pathlib import Path
from typing import Any

from tabq.checking.attempts import cut_to_integer
from tabq.checking.findings import NO_STEP_SIZE, Checked, Unchecked
from tabq.checking.functions import check_function, likeliest, mentions_epsilon, new_agent
from tabq.checking.instrumenting import switch_on
from tabq.checking.programs import IMPORTING, Program
from tabq.checking.stand_ins import StoredStep, arguments_for
from tabq.checking.traces import Judge
from tabq.checking.watching import Watch, Write
from tabq.errors import suggestion

_NOT_TRAINING = "test|plot|(?<!re)play|eval|render|show|print|visual|draw|save|load|__"
_DRAWS = "rand|rng|choice|sample|uniform|flip"
_NONE = "Found no update. If there is one, name it with --function."


def check_file(path: Path, algorithm: str, function: str | None) -> list[Checked]:
    """Run in a process of its own, since the student's code may do anything."""
    doubts, ways = [], [(False, False)]
    for in_pairs, is_switched in ways:
        search = _Search(path, algorithm, function, in_pairs, is_switched)
        with (program := search.program).running():
            search.run()
        notes = [*dict.fromkeys(program.notes), *program.failures[:1]]
        if search.found:
            checks = min(search.found, key=search.is_other)
            checks[0].notes.extend(note for note in notes if not note.startswith("Called"))
            return checks
        doubts.append(" ".join([*dict.fromkeys(search.doubts)][:2] or [_NONE, *notes[-2:]]))
        if search.is_settled:
            raise Unchecked(doubts[-1])
        # A stand-in world's states may have to be pairs, and training may be switched off.
        ways += [(True, is_switched)] * (program.corridor.resets > 0 and not in_pairs)
        ways += [(False, True)] * (len(doubts) == 1 and switch_on(program.tree))
    raise Unchecked(doubts[0])


class _Search:
    """It goes on past an update of another algorithm, since a file may have several."""

    def __init__(self, path: Path, algorithm: str, function: str | None, *how: bool) -> None:
        self.algorithm, self.function, self.is_settled = algorithm, function, False
        self.program = Program(path, Watch(self._is_enough), *how)
        self.names = vars(self.program.module)
        self.found, self.doubts = list[list[Checked]](), list[str]()

    def run(self) -> None:
        named, watch, every = self.function, self.program.watch, self.program.functions()
        defined = {n: f for n, f in every.items() if named in (None, n, n.partition(".")[2])}
        for name, function in (defined or every).items():
            has_loop = "is_past" in inspect.unwrap(function).__code__.co_names
            is_idle = re.search(_NOT_TRAINING, name.rpartition(".")[2].lower())
            if has_loop and (name == named or not is_idle) and not watch.is_done:
                self.program.attempt(self._drive, name)
        if named and not (defined or self.found or self.doubts):
            raise Unchecked(f"It defines no function called {named}.{suggestion(named, every)}")
        watch.is_on = False
        defined = {n: f for n, f in defined.items() if named or "reset" not in f.__code__.co_names}
        updates = list(defined)[-1:] if named else likeliest(defined, "update", self.algorithm)
        callers, value = watch.cut or ([], 0)
        # If some other function looks like the update, the array may be a picture.
        if callers and not self.found and (not updates or {*updates} & {*callers}):
            watched = f"{callers[0]} was watched until it wrote to its table."
            self.found.append([Checked(callers[0], "update", watched, [cut_to_integer(value)], [])])
        if not self.is_settled and (checks := self._called(updates, self.doubts)):
            choices = [] if named else likeliest(defined, "choice", self.algorithm)[:1]
            chosen = self._called(choices, checks[0].notes)
            mistakes = [finding.name for each in chosen for finding in each.findings]
            if "never-explores" in mistakes and not mentions_epsilon(defined[choices[0]]):
                # It may be the greedy policy, unless the file has an epsilon and draws nothing.
                nodes = ast.walk(self.program.tree)
                used = " ".join(getattr(node, "id", getattr(node, "attr", "")) for node in nodes)
                chosen *= "epsilon" in used and not re.search(_DRAWS, used.lower())
            self.found.append(checks + chosen)

    def is_other(self, checks: list[Checked]) -> bool:
        """It may be some other method, which the file compares with."""
        name, _, _, findings, notes = checks[0]
        is_named = ("sarsa" in name.lower()) > ("sarsa" in self.algorithm)
        slips = (re.search("sarsa|algorithm|future", finding.name) for finding in findings)
        return is_named or any(slips) or NO_STEP_SIZE in notes

    def _is_enough(self, writes: list[Write]) -> bool:
        callers = {name for write in writes for name in write.callers}
        callers |= {name.rpartition(".")[2] for name in callers}
        watch, is_guessed = self.program.watch, self.program.corridor.resets > 0
        try:
            if self.function in {None, *callers} and IMPORTING not in callers:
                judge = Judge(writes, watch, self.algorithm)
                self.found.append(judge.checks(writes[0].callers[0], is_guessed))
        except Unchecked as doubt:
            self.doubts.append(f"{writes[0].callers[0]} {doubt}.")
            # No call of its functions may pass a program whose own training is in doubt.
            self.is_settled |= not is_guessed and (len(writes) > 100 or bool(watch.error))
        is_found = not all(map(self.is_other, self.found))
        self.is_settled |= is_found
        return is_found

    def _bound(self, name: str) -> Any:
        """The function, on the program's own agent if it made one."""
        owner, _, method = name.partition(".")
        agents = [value for value in self.names.values() if type(value) is self.names[owner]]
        agents += [new_agent(self.names[owner], self.names)] if method and not agents else []
        return getattr(agents[0], method) if method else self.names[name]

    def _drive(self, name: str) -> None:
        """Start a loop that the file itself does not. Empty lists that it only reads get steps."""
        function, watch = self._bound(name), self.program.watch
        used = function.__code__.co_names
        for label, store in getattr(getattr(function, "__self__", None), "__dict__", {}).items():
            if type(store) is list and not store and label in used and "append" not in used:
                store += [StoredStep() for _ in range(200)]
        arguments = arguments_for(function, self.names)
        for _ in range(20):  # it may run one episode only
            function(**arguments)
            if not watch.writes:
                return

    def _called(self, names: list[str], doubts: list[str]) -> list[Checked]:
        """The first that can be checked."""
        for name in names:
            try:
                function, is_whole = self._bound(name), self.program.is_whole
                checked = check_function(function, self.algorithm, self.names, None, is_whole)
                return [checked._replace(function=name)]
            except (Unchecked, TypeError) as doubt:  # an abstract class gives no agent
                doubts.append(str(doubt))
        return []
