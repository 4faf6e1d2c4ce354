"""The sections of a report on a game."""

from collections.abc import Hashable

import numpy as np

from tabq.evaluation.q_table import QTable
from tabq.games.best_replies import Outcome, profit_gain
from tabq.games.independent import IndependentLearners
from tabq.games.minimax import Side
from tabq.games.repeated import RepeatedGame
from tabq.games.turns import TurnGame
from tabq.reports.report import Fact, Listing, Section, counted, figure, joined, percent

LISTED = 12  # moves, or rounds
NO_GUARANTEE = (
    "Independent learners have no guarantee of converging, since each one's world changes as the "
    "others learn."
)
STRICTER_THAN_THE_PAPER = (
    "The Nash test here lets a firm change its whole policy, and is stricter than the test of "
    "Calvano and others (2020). Their share of equilibria matches that of the runs that are "
    "deterred, in which no firm gains by deviating from the cycle just once."
)


def sides_section(game: TurnGame, sides: list[Side], is_near_optimal: bool) -> Section:
    """How a policy for a turn-taking game does against the best reply."""
    header = ("side", "with perfect play", "this policy is sure of", "gap", "wrong moves")
    rows = [
        (s.name, *map(figure, s[1:3]), figure(s.gap, 3), f"in {s.mistakes:,} of {s.positions:,}")
        for s in sides
    ]
    tables = [
        Listing("Against the best reply", header, rows, "The gap is what a perfect opponent takes.")
    ]
    is_chancy = game.rules.probability.min() < 1
    luck = "Chance takes part, so this is one way that it can go." if is_chancy else ""
    for side in sides if not is_near_optimal else ():
        moves = [(m.side, str(m.position), str(m.move), _remark(m.better)) for m in side.line]
        if moves:
            title = f"How a perfect opponent takes it from {side.name}"
            tables.append(Listing(title, ("side", "position", "move", ""), list(moves), luck))
    return Section(_verdict(sides, is_near_optimal), is_near_optimal, tables=tables)


def opening_section(game: TurnGame, table: QTable) -> Section:
    position = int(game.rules.start.argmax())
    moves = np.flatnonzero(game.allowed[position])
    moves = moves[np.argsort(-table.q[position, moves], kind="stable")]
    rows = [(str(game.actions[m]), figure(table.q[position, m])) for m in moves[:LISTED]]
    title = f"The first move, from {game.states[position]}"
    more = _and_more(len(moves) - LISTED)
    return Section(tables=[Listing(title, ("move", "value"), list(rows), more)])


def players_section(game: RepeatedGame, outcome: Outcome, names: list[str]) -> Section:
    """How the players of a repeated game do against the best replies."""
    facts, notes = [], [STRICTER_THAN_THE_PAPER] * bool(game.landmarks)
    if game.landmarks:
        gain = figure(profit_gain(game, outcome.payoffs), 3)
        facts.append(Fact("Profit gain", gain, "0 at the Nash profit, 1 at the monopoly's"))
        for label, name in (("One-shot Nash", "nash"), ("Monopoly", "monopoly")):
            price, profit = game.landmarks[name]
            remark = f"a firm's mean profit, at a mean price of {figure(price)}"
            facts.append(Fact(label, figure(profit, 5), remark))
    rows = [
        (str(place), name, figure(payoff, 5), figure(value), *(_gap(gap, value) for gap in gaps))
        for place, (name, payoff, value, *gaps) in enumerate(
            zip(names, *outcome[1:], strict=True), 1
        )
    ]
    header = ("", "player", "payoff a round", "value", "best reply adds", "one deviation adds")
    origin = "over the cycle" if outcome.cycle else "from where learning stopped"
    table = Listing("Players", header, rows, f"Values are discounted, {origin}.")
    return Section(_equilibrium(outcome), facts=facts, tables=[table], notes=notes)


def cycle_section(cycle: list[tuple[Hashable, ...]]) -> Section:
    if not cycle:
        return Section(notes=["A player acts at random, so play has no cycle."])
    header = ("round", *(f"player {place}" for place in range(1, len(cycle[0]) + 1)))
    rows = [(str(n), *map(str, each)) for n, each in enumerate(cycle[:LISTED], 1)]
    title = f"Greedy play repeats {counted(len(cycle), 'round')}"
    return Section(tables=[Listing(title, header, rows, _and_more(len(cycle) - LISTED))])


def player_names(learners: IndependentLearners) -> list[str]:
    players = zip(learners.game.seats, learners.players, strict=True)
    return [seat.name or training.settings.title for seat, training in players]


def _remark(better: Hashable) -> str:
    return "" if better is None else f"a mistake: {better} is better"


def _verdict(sides: list[Side], is_near_optimal: bool) -> str:
    whom = "either side" if len(sides) == 2 else f"{sides[0].name}, the only side in the table"
    if not any(side.gap for side in sides):
        return f"A perfect opponent can take nothing from {whom}."
    if is_near_optimal:
        return f"A perfect opponent can take at most 0.1% of the largest reward from {whom}."
    taken = " and ".join(f"{figure(s.gap, 3)} from {s.name}" for s in sides if s.gap)
    return f"It can be beaten: a perfect opponent takes {taken}."


def _equilibrium(outcome: Outcome) -> str:
    if not (tempted := [str(place) for place, gap in enumerate(outcome.gaps, 1) if gap]):
        return "The policies are a Nash equilibrium: no player could gain by another policy."
    who = f"player{'s' * bool(tempted[1:])} {joined(tempted)}"
    words = f"The policies are not a Nash equilibrium: {who} could gain by another policy."
    if outcome.cycle and not any(outcome.one_round_gaps):
        words += " But a single deviation is deterred: no player gains by one."
    return words


def _gap(gap: float, value: float) -> str:
    return figure(gap, 3) + (f" ({percent(gap / value)})" if gap and value > 0 else "")


def _and_more(count: int) -> str:
    return f"and {count:,} more" if count > 0 else ""
