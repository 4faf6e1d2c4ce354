"""The pricing game of Calvano, Calzolari, Denicolò and Pastorello (2020), with logit demand."""

from typing import Any

import numpy as np
from scipy.special import wrightomega

from tabq.arrays import Floats
from tabq.errors import TabqError, number
from tabq.games.repeated import RepeatedGame, require_size
from tabq.settings.declaration import checked, declared
from tabq.settings.problems import BertrandOptions, RepeatedOptions

BASELINE: dict[str, Any] = {"firms": 2, "prices": 15, "costs": 1, "differentiation": 0.25}
QUALITY = 2.0  # of each firm's product; not buying is worth 0
MARGIN = 0.1  # how far the prices reach past the Nash and the monopoly price, as a share of the gap


def bertrand(options: dict[str, Any]) -> RepeatedGame:
    given = {name: options.pop(name) for name in declared(BertrandOptions) if name in options}
    asked = BASELINE | checked(BertrandOptions, given)
    memory = checked(RepeatedOptions, {"memory": options.get("memory")}).get("memory", 1)
    firms, mu = asked["firms"], asked["differentiation"]
    require_size("bertrand", [asked["prices"]] * firms, memory)
    costs = _costs(asked["costs"], firms)

    nash, monopoly = nash_prices(costs, mu), monopoly_prices(costs, mu)
    margin = MARGIN * (monopoly - nash)
    grids = np.linspace(nash - margin, monopoly + margin, asked["prices"]).T
    if not np.diff(grids).min() > 1e-4:
        raise TabqError(
            "With these costs and this differentiation, some firm's Nash and monopoly prices are "
            "too close together to put the prices between."
        )
    landmarks = {
        name: (float(prices.mean()), float(profits(prices, costs, mu).mean()))
        for name, prices in (("nash", nash), ("monopoly", monopoly))
    }
    payoffs = profits(np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1), costs, mu)
    choices = tuple(grids.round(4).tolist())
    return RepeatedGame(payoffs, choices, "bertrand", memory, landmarks=landmarks)


def profits(prices: Floats, costs: Floats, mu: float) -> Floats:
    """The last axis is the firms'."""
    appeal = np.exp((QUALITY - prices) / mu)
    return np.asarray((prices - costs) * appeal / (1 + appeal.sum(axis=-1, keepdims=True)))


def monopoly_prices(costs: Floats, mu: float) -> Floats:
    """One owner of all the firms puts the same mark-up on each."""
    return costs + _markup(np.exp((QUALITY - costs) / mu).sum(), mu)


def nash_prices(costs: Floats, mu: float) -> Floats:
    """Best replies, from cost upward, rise to the one equilibrium."""
    prices = costs
    for _ in range(100_000):
        appeal = np.exp((QUALITY - prices) / mu)
        elsewhere = 1 + (1 - np.eye(len(costs))) @ appeal
        before, prices = prices, costs + _markup(np.exp((QUALITY - costs) / mu) / elsewhere, mu)
        if np.abs(prices - before).max() < 1e-14:
            break
    return prices


def _markup(appeal_at_cost: Floats | float, mu: float) -> Floats:
    """The most profitable, for an appeal that is a multiple of all the alternatives'."""
    return np.asarray(mu * (1 + wrightomega(np.log(appeal_at_cost) - 1)))


def _costs(given: Any, firms: int) -> Floats:
    parts = given.split(",") if isinstance(given, str) else np.ravel(given).tolist()
    if len(parts) not in (1, firms):
        raise TabqError(f"costs needs one number, or one for each of the {firms} firms.")
    return np.resize([number("A cost", part, 0, 5) for part in parts], firms)
