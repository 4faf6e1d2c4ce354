"""Judging a watched program: by its writes one at a time, and then by what they show together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from tabq.checking.choices import judged
from tabq.checking.explaining import examples, simplest
from tabq.checking.findings import STYLE, Checked, Finding, Unchecked, shown
from tabq.checking.readings import Reading, WatchedSteps, arrivals, followed, share
from tabq.checking.watching import Watch, Write

FEWEST = 8  # writes that show something, for it to count
FEWEST_ENDS = 3  # ends are rarer
SAMPLE = 24  # writes that a slip must account for
STRAY, SELDOM, MOSTLY = 0.02, 0.3, 0.7  # shares of the writes
NO_STEP_SIZE = "It has no step size, which suits only a world with no chance in it."
_SHARED_BIN = "That is wrong if its bin also holds states that go on, which was not seen."
# Costs and two-player games make these right, and a reward may hide a sum.
_NEEDS_WORLD = {"min-for-max", "wrong-sign", "missing-future"}
# A table with a column for each state makes these right.
_NEEDS_ROWS = {"sarsa-for-q-learning", "wrong-max", "wrong-cell", "this-state-for-next"}


class Judge:
    def __init__(self, writes: list[Write], watch: Watch, algorithm: str) -> None:
        self.watch, self.name, self.notes = watch, writes[0].callers[0], list[str]()
        self.trace = trace = WatchedSteps(writes, watch, algorithm)
        readings = [(write, trace.reading(write)) for write in trace.writes]
        self.wrong = [write for write, reading in readings if not reading]
        self.right = [reading for _, reading in readings if reading]
        self.going = [reading for reading in self.right if reading.arrival]  # they took a future

    def checks(self, is_guessed: bool) -> list[Checked]:
        """`is_guessed` says that the number of actions was a stand-in's."""
        writes = self.trace.writes
        if any(state[0] != write.state[0] for write in writes for state, _ in write.other_rows):
            raise Unchecked(f"{self.name} learns from a second table, which tabq does not check.")
        contested = [reading for reading in self.going if len({*reading.row.values()}) > 1]
        is_right = not self.wrong and len(contested) >= FEWEST
        if is_right:
            findings = [*self._states(), *self._step_size(), *self._negative_values()]
        else:
            findings = self._slips() or self._slips_at_ends()
        choices = self._choices(is_guessed)
        if all("min-for-max" in [f.name for f in each] for each in (findings, choices or [])):
            raise Unchecked(f"{self.name} always takes the least value, which is right for costs.")
        if not findings:
            if self.watch.error:
                raise Unchecked(f"Its training stopped with {self.watch.error}.")
            if not is_right:
                raise Unchecked(f"The writes of {self.name} fit no update that tabq knows.")
            if doubt := next(self._doubts(), None):
                raise Unchecked(f"{self.name} {doubt}.")
        watched = f"{self.name} was watched for {len(writes):,} updates."
        update = Checked(self.name, "update", watched, findings, self.notes)
        if choices is None:
            self.notes.append("How it chooses its actions was not checked.")
            return [update]
        return [update, Checked(self.name, "choice", "It was watched too.", choices, [])]

    def _choices(self, is_guessed: bool) -> list[Finding] | None:
        # An action may be chosen before the last write, which renews the marks of its own row.
        moved = [w.following for w in self.trace.writes if w.following.state != w.state]
        picks = [(self.trace.legal(write.state, write.row), write.action) for write in moved]
        picks = [(row, action) for row, action in picks if len(row) > 1 and action in row]
        if not self.watch.sets_epsilon or len(picks) <= 200 or followed(self.going) <= 0.5:
            return None
        # Other findings may come of rules for exploring that the watch does not see.
        sure = {*STYLE, "min-for-max"} | (set() if is_guessed else {"uneven-exploration"})
        found = list(judged(picks, True))
        return found if all(finding.name in sure for finding in found) else None

    # Some write is no right sum. Only a slip that accounts for its numbers is proof of a mistake,
    # since the rest may be another method.

    def _slips(self) -> list[Finding]:
        trace = self.trace
        steps = [write for write in trace.writes if not (trace.moves and write.move.is_last)]
        steps = [write for write in steps if any(0 < number < 1 for number in write.numbers)]
        traced = [write for write in steps if _takes_another_cell(write)]
        # An argmax leaves no mark to trace, nor does a cell that is not there yet.
        is_traced = len(traced) > min(len(steps) / 3, 2 * SAMPLE)
        steps = traced if is_traced else steps
        wrong = [write for write in steps if not trace.reading(write)]
        if is_traced and len(wrong) <= STRAY * len(steps):
            return []
        attempts = [*map(trace.attempt, wrong[:SAMPLE] + steps[:: len(steps) // SAMPLE + 1])]
        if len(attempts) < FEWEST:
            return []
        misses = 0 if is_traced else len(attempts) // 4  # the next state is then a guess
        for count in (1, 2):
            if slips := simplest(attempts, trace.algorithm, count, misses):
                is_sure = not self._may_be_right({slip.name for slip in slips}, wrong)
                return examples(attempts, trace.algorithm, slips) if is_sure else []
        return []

    def _may_be_right(self, slips: set[str], wrong: list[Write]) -> bool:
        tried = self.trace.tried
        has_more_actions_than_states = len(set().union(*tried.values())) > len(tried)
        return bool(
            (slips & _NEEDS_WORLD and not self.trace.knows_world)
            or (slips & _NEEDS_ROWS and has_more_actions_than_states)
            or ("sarsa-for-q-learning" in slips and not _follows_one_action(wrong))
        )

    def _slips_at_ends(self) -> list[Finding]:
        """The steps that go on are right, and a line of its own for the last step is not."""
        trace = self.trace
        if len(self.going) < max(FEWEST, len(self.wrong)) or len(self.wrong) < FEWEST_ENDS:
            return []
        if any(_takes_another_cell(w) or (trace.moves and not w.move.is_last) for w in self.wrong):
            return []
        attempts = [trace.attempt(write, is_end=True) for write in self.wrong[:SAMPLE]]
        slips = simplest(attempts, trace.algorithm, 1) or ()
        if any("reward" in slip.parts for slip in slips):  # an end may pay a cost, or a bonus
            return []
        return examples(attempts, trace.algorithm, slips)

    # Each write is a right sum. These are the mistakes that only several together show.

    def _states(self) -> Iterator[Finding]:
        trace, given = self.trace, f"{len(self.going):,} steps"
        moved = [reading for reading in self.going if reading.arrival != reading.write.state]
        inner = [reading for reading in moved if not reading.write.move.is_last]
        # A state with no way out rightly reads its own row, so count only those that were left.
        left = [r for r in self.going if r.arrival == r.write.state != r.write.following.state]
        if trace.knows_world and self._is_end_inverted():
            given, expected = "a step that goes on", "a target with the next state's value"
            yield Finding("inverted-end", given, expected, "the reward alone, unless it terminated")
        elif len(moved) < min(STRAY * len(self.going), len(left) / FEWEST):
            yield Finding("this-state-for-next", given, "the next state's row", "the row written")
        elif trace.knows_world and len(inner) > FEWEST and followed(inner) < SELDOM:
            # The state is never moved on, or has changed places with the next. Or it is a replay.
            pairs = [(reading.write.state, reading.write.following) for reading in inner]
            if share([s == then.state or s in dict(then.other_rows) for s, then in pairs]) < MOSTLY:
                raise Unchecked(f"{self.name} does not learn from the step that was just taken.")
            yield Finding("wrong-cell", given, "a write to the state reached before", "another's")
        elif len(trace.tried) < 2 or not any(trace.tried.get(each.arrival) for each in moved):
            raise Unchecked(f"{self.name} never learns about the states that it reads.")
        else:
            yield from (*self._past_ends(), *self._skipped_ends(), *self._time_limits())

    def _is_end_inverted(self) -> bool:
        ends_have_futures = all(reading.write.move.is_last for reading in self.going)
        return ends_have_futures and len(self.right) > 2 * len(self.going)

    def _past_ends(self) -> Iterator[Finding]:
        trace, ends = self.trace, self._ends_with_a_future()
        learned = {write.state for write in trace.writes}
        filled = {state for state, row in self.watch.marks.own.items() if any(row.values())}
        # If only the ends were filled by the program, they hold its rewards.
        not_zero = learned | filled if filled & learned else learned
        wrong = [reading for reading in ends if reading.arrival in not_zero]
        if len(wrong) >= FEWEST_ENDS:
            yield trace.example("bootstraps-past-end", wrong[0], terminated=True)
        elif ends and self.watch.is_continuous:
            raise Unchecked(f"{self.name} adds a terminal state's value. {_SHARED_BIN}")
        elif ends:
            self.notes.append("A terminal state's value is added, which is right while it stays 0.")
        elif len(filled & learned) > len(learned) / 2 and self._has_met_no_end():
            raise Unchecked(f"{self.name} met no end, and its table does not start at 0.")

    def _has_met_no_end(self) -> bool:
        """In a world of its own, where every write took a future."""
        is_stored = any(not write.following.is_sum for write in self.trace.writes)
        return len(self.going) == len(self.right) and not (is_stored or self.trace.knows_world)

    def _ends_with_a_future(self) -> list[Reading]:
        """In a world of its own, an end is a state or a reward after which episodes stop."""
        trace, stops = self.trace, 1 - followed(self.going)
        ends = [reading for reading in self.going if trace.moves and reading.write.move.terminated]
        if trace.knows_world or stops >= SELDOM:
            return ends
        groups: dict[Any, list[Reading]] = defaultdict(list)
        for reading in self.going:
            groups[reading.reward].append(reading)
            groups[reading.arrival].append(reading)
        for group in groups.values():
            if followed(group) < SELDOM and stops ** len(group) < 1e-5:  # so not by chance
                ends += group
        return ends

    def _skipped_ends(self) -> Iterator[Finding]:
        moves = self.trace.moves
        learned = {move.reward for move in moves if move.writes}
        last = [move for before, move in pairwise(moves) if before.writes and move.is_last]
        # A last step that was only cut short, and paid nothing new, may be skipped.
        ends = [move for move in last if move.terminated or move.reward not in learned]
        if len(ends) > 1 and not any(move.writes for move in ends):
            given = f"a step that ends an episode, with reward {shown(ends[0].reward)}"
            yield Finding("no-update-at-end", given, "a move toward that reward", "no write")

    def _time_limits(self) -> Iterator[Finding]:
        cut = [each for each in self.right if self.trace.moves and each.write.move.truncated]
        # Where new states keep coming, a write may take no future because there is none yet.
        is_dense = all(each.arrival or each.write.move.is_last for each in self.right[100:])
        if cut and is_dense and not any(reading.arrival for reading in cut):
            given, target = "a step that is truncated", f"a target of {shown(cut[0].reward)}"
            yield Finding("time-limit-as-end", given, f"{target} + gamma × the next value", target)

    def _step_size(self) -> Iterator[Finding]:
        """With none, only a world where each move has one outcome can be learned."""
        whole = [r for r in self.right if r.alpha == 1 and 1 not in r.write.named["alpha"]]
        outcomes: dict[Any, Any] = {}
        for reading in (each for each in whole if each.write.move.is_real):
            move = reading.write.state, reading.write.action, bool(reading.arrival)
            outcome = reading.reward, reading.arrival
            if outcomes.setdefault(move, outcome) != outcome:
                yield self.trace.example("missing-alpha", reading, alpha=0.25)
                return
        if len(whole) == len(self.right):
            self.notes.append(NO_STEP_SIZE)

    def _negative_values(self) -> Iterator[Finding]:
        """Where values can be negative, some best next value must have been."""
        if not self.watch.marks.may_be_negative or any(max(r.row.values()) < 0 for r in self.going):
            return
        writes, is_in_order = self.trace.writes, followed(self.going) > MOSTLY
        width, visits = max(len(w.row) for w in writes), Counter(w.state for w in writes)
        steps = {(each.write.state, each.write.action, each.arrival) for each in self.going}
        lost = []
        for reading in (each for each in self.right if not each.arrival):
            arrival, row = arrivals(write := reading.write)[0]
            is_next = is_in_order or (write.state, write.action, arrival) in steps
            # A move that has no cell yet is rightly worth 0.
            is_whole = len(row) == width or visits[arrival] >= FEWEST * len(row)
            if is_next and is_whole and max(row.values()) < 0:
                lost.append(reading)
        if len(lost) >= FEWEST:
            yield self.trace.example("max-from-zero", lost[-1], gamma=self.going[0].gamma)
        elif len(self.going) < 0.9 * len(self.right):
            raise Unchecked(f"{self.name} never took a negative value for the best one.")

    def _doubts(self) -> Iterator[str]:
        """Each is more often a mistake than not, but may be meant."""
        if len({r.gamma for r in self.going if r.gamma not in r.write.named["gamma"]}) >= FEWEST:
            yield "changes its discount from step to step"
        steps = [(each, each.write.move) for each in self.going if self.trace.knows_world]
        if share([each.reward == move.total != move.reward for each, move in steps]) > SELDOM:
            yield "learns from the episode's total, and not from the step's reward"
        # Its actions may have names of its own, but each should stand for one of the world's.
        pairs = Counter((each.write.action, move.action) for each, move in steps)
        usual = {action: count for (action, _), count in reversed(pairs.most_common())}
        if sum(usual.values()) < MOSTLY * len(steps):
            yield "writes to other actions than those that it took"


def _takes_another_cell(write: Write) -> bool:
    return bool(write.read.keys() - {write.row[write.action]})


def _follows_one_action(wrong: list[Write]) -> bool:
    """It takes the next action's value, or often the worst. The best of some moves is neither."""
    steps = [(write, *write.other_rows[0]) for write in wrong if write.other_rows]
    nexts = [
        w.following.state == at and row.get(w.following.action) in w.read for w, at, row in steps
    ]
    wide = [(write, row) for write, _, row in steps if len(row) > 2]
    worsts = sum(min(row.values()) in write.read for write, row in wide)
    by_chance = sum(1 / (len(row) - 1) for _, row in wide)
    return share(nexts) > MOSTLY or worsts > by_chance / 2
