"""Checking a file: by watching it train, or failing that, by calling its functions."""

import ast
import inspect
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from tabq.checking.attempts import cut_to_integer
from tabq.checking.findings import NO_CHOICE, NO_END, NO_STEP_SIZE, Checked, Unchecked
from tabq.checking.functions import check_function, likeliest, mentions_epsilon, new_agent
from tabq.checking.instrumenting import switch_on
from tabq.checking.programs import IMPORTING, Program
from tabq.checking.stand_ins import StoredStep, arguments_for
from tabq.checking.traces import Judge
from tabq.checking.watching import Watch, Write
from tabq.errors import suggestion

_NOT_TRAINING = "test|plot|(?<!re)play|eval|render|show|print|visual|draw|save|load|__"
_TRIES_OUT = re.compile("(?i)test|demo|debug")  # scripts, with values that training may never give
_FEW_WRITES = 100  # which cannot put a program in doubt
_MONTE_CARLO = re.compile(r"(?i:monte|(^|[._])mc($|[._]))|MC[A-Z]")  # which courses set beside TD
_DRAWS = "rand|rng|choice|sample|uniform|flip"
_ASKS = r"input\(|argv|add_argument|command=|\.bind\("  # of its user, for whom the check answers
_NAMES = "(?i)q_?learn", "(?i)sarsa"
_OTHER = "ran another algorithm, which may be an option. To check that one, use --algorithm."
_STOPPED = "It made no update that the check could see."
_NONE = "Found no update. If there is one, name it with --function."


def check_file(
    path: Path, algorithm: str, function: str | None, scripts: Iterable[Path] = ()
) -> list[Checked]:
    """Run in a process of its own, since the student's code may do anything.

    Training of its own is the best evidence, then that of `scripts`, which import it.
    """
    search = partial(_searched, path.name, algorithm, function)
    best = own = search(path)
    for script in () if own.is_trained else scripts:
        trial = search(script)
        if not _TRIES_OUT.search(script.name) or (trial.found and not trial.is_wrong):
            best = max(best, trial, key=lambda each: each.weight)
        if best.is_trained and not best.is_other_algorithm:
            break
    checks = best.checks()
    if len(checks) == 1 and best is not own and own.found:  # the script did not show its choices
        checks += own.likeliest[1:]
    if len(checks) > 1 and NO_CHOICE in checks[0].notes:
        checks[0].notes.remove(NO_CHOICE)
    return checks


def _searched(name: str, algorithm: str, function: str | None, script: Path) -> "_Search":
    """The first way of running it that settles the matter, or else the plainest."""
    searches, ways = [], [(False, False)]
    for in_pairs, is_switched in ways:
        searches.append(search := _Search(name, algorithm, function, script, in_pairs, is_switched))
        with (program := search.program).running():
            search.drive()
            if script.name == name:
                search.call()
        if search.found or search.is_settled:
            return search
        # A stand-in world's states may have to be pairs, and training may be switched off.
        ways += [(True, is_switched)] * (program.corridor.resets > 0 and not in_pairs)
        ways += [(False, True)] * (len(searches) == 1 and switch_on(program.tree))
    return searches[0]


class _Search:
    """It goes on past an update of another algorithm, since a file may have several."""

    def __init__(
        self, name: str, algorithm: str, function: str | None, script: Path, *how: bool
    ) -> None:
        self.name, self.algorithm, self.function = name, algorithm, function
        self.is_settled = self.is_trained = False  # the latter, in a world of the student's choice
        self.program = Program(script, Watch(self._is_enough), *how)
        self.names = vars(self.program.module)
        self.found, self.doubts = list[list[Checked]](), list[str]()

    @property
    def likeliest(self) -> list[Checked]:
        return min(self.found, key=self._may_be_other)

    @property
    def is_wrong(self) -> bool:
        return any(checks[0].findings for checks in self.found)

    @property
    def is_other_algorithm(self) -> bool:
        return bool(self.found) and self._names_other(self.likeliest[0])

    @property
    def weight(self) -> tuple[bool, ...]:
        """As evidence. A mistake that was shown outweighs a doubt, but a mere pass does not."""
        if self.is_other_algorithm and self.program.path.name != self.name:
            return False, False, False, False, True  # the script is for another part of the file
        is_found = bool(self.found)
        return self.is_trained and is_found, self.is_wrong, self.is_trained, is_found

    def checks(self) -> list[Checked]:
        program, script = self.program, self.program.path.name
        notes = [*dict.fromkeys(program.notes), *program.failures[:1]]
        origin = [f"It was trained by {script}."] * (script != self.name)
        notes = [re.sub("^It", lambda _: script, note) for note in notes] if origin else notes
        failure = [each for each in notes if "raised" in each and "Called" not in each]
        if not self.found:
            doubts = [*dict.fromkeys(self.doubts)][:2] or [_STOPPED if failure else _NONE]
            news = [
                n for n in notes[-2:] if n.rpartition(" raised ")[2][:-1] not in "".join(doubts)
            ]
            raise Unchecked(" ".join([*origin, *doubts, *news * (not self.is_trained)]))
        update = self.likeliest[0]
        if self.is_trained and self.is_other_algorithm and update.findings and self._has_both():
            raise Unchecked(" ".join([f"{update.function} {_OTHER}", *failure]))
        update.notes.extend(note for note in (*origin, *notes) if not note.startswith("Called"))
        return self.likeliest

    def drive(self) -> None:
        for name, function in (self._defined() or self.program.functions()).items():
            has_loop = "is_past" in inspect.unwrap(function).__code__.co_names
            is_idle = re.search(_NOT_TRAINING, name.rpartition(".")[2].lower())
            is_wanted = name == self.function or not is_idle
            if has_loop and is_wanted and not self.program.watch.is_done:
                self.program.attempt(self._drive, name)

    def call(self) -> None:
        named, watch, defined = self.function, self.program.watch, self._defined()
        if named and not (defined or self.found or self.doubts):
            hint = suggestion(named, self.program.functions())
            self.doubts.append(f"It defines no function called {named}.{hint}")
        watch.is_on = False
        defined = {n: f for n, f in defined.items() if named or "reset" not in f.__code__.co_names}
        updates = list(defined)[-1:] if named else likeliest(defined, "update", self.algorithm)
        callers, value = watch.cut or ([], 0)
        # If some other function looks like the update, the array may be a picture.
        if callers and not self.found and (not updates or {*updates} & {*callers}):
            watched = f"{callers[0]} was watched until it wrote to its table."
            self.found.append([Checked(callers[0], "update", watched, [cut_to_integer(value)], [])])
        if not self.is_settled and (checks := self._called(updates, self.doubts)):
            owner = checks[0].function.rpartition(".")[0]
            near = {n: f for n, f in defined.items() if n.rpartition(".")[0] == owner}
            choosing = partial(likeliest, job="choice", algorithm=self.algorithm)
            choices = [] if named else (choosing(near) or choosing(defined))[:1]
            chosen = self._called(choices, checks[0].notes)
            mistakes = [finding.name for each in chosen for finding in each.findings]
            if "never-explores" in mistakes and not mentions_epsilon(defined[choices[0]]):
                # It may be the greedy policy, unless the file has an epsilon and draws nothing.
                nodes = ast.walk(self.program.tree)
                used = " ".join(getattr(node, "id", getattr(node, "attr", "")) for node in nodes)
                chosen *= "epsilon" in used and not re.search(_DRAWS, used.lower())
            self.found.append(checks + chosen)

    def _has_both(self) -> bool:
        """Whether the program offers both algorithms, and what ran is not named for this one."""
        meant, other = _NAMES[:: -1 if "sarsa" in self.algorithm else 1]
        text = re.sub(r'(?s)""".*?"""', "", self.program.text)
        function = self.likeliest[0].function.rpartition(".")[2]
        is_asked = re.search(_ASKS, text) and re.search(other.replace("_", "."), text)
        is_written = re.search(meant, text) and re.search(other, text)
        return bool(is_asked or (is_written and not re.search(meant, function)))

    def _is_used(self, function: str) -> bool:
        """Whether the file's own loops or functions call it."""
        body = self.program.tree.body
        lines = [*body, *(m for kind in body if isinstance(kind, ast.ClassDef) for m in kind.body)]
        blocks = (b for b in lines if isinstance(b, ast.For | ast.While | ast.If | ast.FunctionDef))
        used = (b for b in blocks if not re.search(_NOT_TRAINING, getattr(b, "name", "").lower()))
        name = function.rpartition(".")[2]
        call = rf"(?<!def )\b{name}\(" + r"(\*|.*,)" * (name == "update")  # not a dict's update
        return any(re.search(call, ast.unparse(block)) for block in used)

    def _names_other(self, update: Checked) -> bool:
        is_named = ("sarsa" in update.function.lower()) > ("sarsa" in self.algorithm)
        return is_named or any(re.search("sarsa|algorithm", f.name) for f in update.findings)

    def _may_be_other(self, checks: list[Checked]) -> bool:
        """It may be some other method, which the file compares with."""
        is_simpler = any("future" in finding.name for finding in checks[0].findings)
        return self._names_other(checks[0]) or is_simpler or NO_STEP_SIZE in checks[0].notes

    def _is_asked_for(self, writes: list[Write]) -> bool:
        """Whether the file made them, and not a script or an import, in the function named."""
        callers = {name for write in writes for name in write.callers}
        callers |= {name.rpartition(".")[2] for name in callers}
        files, script = writes[0].files, self.program.path.name
        is_ours = self.name in files and (script == self.name or script != files[0])
        bootstraps = any(at[0] == w.state[0] for w in writes for at, _ in w.other_rows)
        is_ours &= bool(
            self.function or bootstraps or not _MONTE_CARLO.search(writes[0].callers[0])
        )
        return is_ours and IMPORTING not in callers and self.function in {None, *callers}

    def _is_enough(self, writes: list[Write]) -> bool:
        if not self._is_asked_for(writes):
            return False
        states = {row for write in writes for row in (write.state, *dict(write.other_rows))}
        watch, is_guessed = self.program.watch, self.program.corridor.resets > 0
        is_guessed |= len(states) == 1  # as where a stand-in for a canvas gives the position
        try:
            judge = Judge(writes, watch, self.algorithm, is_guessed)
            self.found.append(judge.checks(writes[0].callers[0]))
        except Unchecked as doubt:
            self.doubts.append(f"{writes[0].callers[0]} {doubt}.")
            # No call of its functions may pass a program whose own training is in doubt.
            self.is_settled |= not is_guessed and (len(writes) > _FEW_WRITES or bool(watch.error))
        is_found = not all(map(self._may_be_other, self.found))
        self.is_settled |= is_found
        self.is_trained |= not is_guessed and (self.is_settled or bool(self.found))
        return is_found

    def _defined(self) -> dict[str, Any]:
        every = self.program.functions().items()
        return {n: f for n, f in every if self.function in (None, n, n.partition(".")[2])}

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
        for _ in range(_FEW_WRITES):  # it may take one episode only, or one step
            function(**arguments)
            if not watch.writes:
                return

    def _called(self, names: list[str], doubts: list[str]) -> list[Checked]:
        """The first that can be checked."""
        for name in names:
            try:
                function, is_whole = self._bound(name), self.program.is_whole
                checked = check_function(function, self.algorithm, self.names, None, is_whole)
                if NO_END in checked.notes and not checked.findings and self._is_used(name):
                    raise Unchecked(f"{name} ignores ends, and its training could not be watched.")
                return [checked._replace(function=name)]
            except (Unchecked, TypeError) as doubt:  # an abstract class gives no agent
                doubts.append(str(doubt))
        return []
