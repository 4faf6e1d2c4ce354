"""The figures of games: the first move's values, and the response to a forced deviation."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from tabq.arrays import Floats, Ints
from tabq.errors import printable
from tabq.games.best_replies import ROUNDS_AFTER, ROUNDS_BEFORE
from tabq.games.independent import IndependentLearners
from tabq.games.repeated import RepeatedGame
from tabq.games.turns import TurnGame
from tabq.reports.figures.plots import FAINT, log_axis, titled
from tabq.reports.games import player_names

ROUNDS = np.arange(-ROUNDS_BEFORE, ROUNDS_AFTER + 1)
MOST_TICKS = 8


def opening_figure(
    title: str,
    game: TurnGame,
    perfect: Floats,
    own: Floats | None,
    label: str,
    progress: Floats | None = None,
) -> Figure:
    """Each first move's minimax value, beside a table's `own`. A row of `progress` holds a number
    of moves played, and each side's share of positions with a wrong move."""
    figure = Figure(figsize=(8 if progress is None else 12, 4.4))
    *learning, axes = figure.subplots(1, 1 if progress is None else 2, squeeze=False).flat
    if progress is not None:
        for name, share in zip(game.sides, progress.T[1:], strict=True):
            learning[0].plot(progress[:, 0], 100 * share, ".-", label=printable(name))
        log_axis(learning[0].xaxis)
        learning[0].set(title="Positions with a wrong move", xlabel="moves played", ylabel="%")
        learning[0].legend()
    position = int(game.rules.start.argmax())
    moves = np.flatnonzero(game.allowed[position])
    places, every, stake = np.arange(len(moves)), 1 + len(moves) // 16, 1.1 * game.stake
    axes.plot(places, perfect[position, moves], "o", ms=12, mfc="none", label="minimax")
    if own is not None:
        axes.plot(places, own[position, moves], "o", ms=5, label=label)
        axes.legend(frameon=True)
    axes.set_xticks(places[::every], [printable(game.actions[move]) for move in moves[::every]])
    axes.set(title="The value of each first move", xlabel="move")
    axes.set_ylim(min(axes.get_ylim()[0], -stake), max(axes.get_ylim()[1], stake))
    return titled(figure, title)


def repeated_figure(
    title: str, learners: IndependentLearners, cycle: list[int], deviation: Ints | None
) -> Figure:
    game = learners.game
    has_maps = game.memory == 1 and len(game.sizes) == 2
    figure = Figure(figsize=(14.5 if has_maps else 7.5, 4.4))
    widths = [1.5, 1, 1] if has_maps else [1]
    panels = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    _draw_deviation(panels[0], learners, cycle, deviation)
    for player, axes in enumerate(panels[1:]):
        _draw_policy(axes, learners, cycle, player)
    return titled(figure, title)


def mark_landmarks(axes: Axes, game: RepeatedGame) -> None:
    assert game.landmarks
    for label, name in (("Nash", "nash"), ("monopoly", "monopoly")):
        price = game.landmarks[name][0]
        axes.axhline(price, color=FAINT, linestyle=":", linewidth=1.2)
        axes.text(ROUNDS[-1], price, label, color=FAINT, ha="right", va="bottom")
    axes.set(ylabel="price", xlabel="rounds since the cut", xticks=ROUNDS[ROUNDS % 5 == 0])


def _draw_deviation(
    axes: Axes, learners: IndependentLearners, cycle: list[int], actions: Ints | None
) -> None:
    game = learners.game
    axes.set_title(f"Player 1 is forced to {'cut its price' if game.landmarks else 'deviate'} once")
    if actions is None:
        why = "A player acts at random" if not cycle else "It has no such action to take"
        axes.text(0.5, 0.5, why, ha="center", color=FAINT, transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    labels = list(dict.fromkeys(label for own in game.choices for label in own))
    for player, name in enumerate(player_names(learners)):
        taken = [game.choices[player][action] for action in actions[:, player]]
        heights = taken if game.landmarks else list(map(labels.index, taken))
        style, size = ("o-", 7) if player == 0 else ("s--", 4)
        axes.plot(ROUNDS, heights, style, markersize=size, label=printable(f"{player + 1}: {name}"))
    if game.landmarks:
        mark_landmarks(axes, game)
    else:
        _label(axes.yaxis, labels)
        axes.set(xlabel="rounds since the deviation", xticks=ROUNDS[ROUNDS % 5 == 0])
    axes.legend(fontsize=9)


def _draw_policy(axes: Axes, learners: IndependentLearners, cycle: list[int], player: int) -> None:
    game = learners.game
    count, chances = game.sizes[player], learners.chances()[player]
    policy = np.where(chances.max(axis=1) == 1, chances.argmax(axis=1), np.nan)
    colours = colormaps["viridis"].resampled(count)
    cells = policy.reshape(game.sizes).T
    image = axes.imshow(cells, colours, origin="lower", aspect="auto", vmin=-0.5, vmax=count - 0.5)
    axes.plot(*np.unravel_index(np.array(cycle, int), game.sizes), "o", color="white", mec="k")
    what = " acts at random" if np.isnan(policy).all() else "'s next action"
    axes.set(title=f"Player {player + 1}{what}{' (dots: the cycle)' * bool(cycle)}")
    axes.set(xlabel="player 1's last", ylabel="player 2's last")
    axes.grid(False)
    _label(axes.xaxis, game.choices[0])
    _label(axes.yaxis, game.choices[1])
    _label(axes.figure.colorbar(image).ax.yaxis, game.choices[player])


def _label(axis: Axis, labels: Sequence[Hashable]) -> None:
    places = range(0, len(labels), 1 if len(labels) <= MOST_TICKS else len(labels) // 4)
    texts = (f"{labels[p]:.3g}" if isinstance(labels[p], float) else labels[p] for p in places)
    axis.set_ticks(list(places), list(map(printable, texts)))
