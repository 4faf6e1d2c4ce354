"""The best policy within limits on its measures. See Altman, Constrained Markov Decision
Processes (1999): it need draw lots in no more states than there are limits."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import compress
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Choices, Floats
from tabq.errors import TabqError
from tabq.exact.durations import discounted_by_steps, evened
from tabq.exact.evaluation import as_chances, states_reached, uniform_over
from tabq.exact.limits import LEEWAY, Limit, charges, require_measures
from tabq.exact.loops import endless_pairs, moves_of
from tabq.exact.objectives import objective_of
from tabq.exact.occupancy import occupancy
from tabq.exact.optimum import Optimum
from tabq.exact.pricing import Candidate, Mixture, PriceSearch
from tabq.exact.solving import optimum
from tabq.problems.mdp import MDP

Members = list[tuple[float, Choices]]  # of a mixture: each policy, and its weight
MOST_BRANCHES, BRANCHING_WORK = 200, 1_000_000  # searches, and the outcomes in all of them


class Constrained(NamedTuple):
    best: Optimum  # its `q` charges each measure at its price; `policy` is the likeliest action
    chances: Floats
    prices: Floats  # what one more unit of slack in each limit is worth
    deterministic: float | None  # the best value found within the limits, with no lots drawn
    unlimited: float  # the best value with no limits
    shortfall: float  # beside a plan that chooses at random, once, whether to stay in a loop


def searched(
    mdp: MDP, gamma: float, limits: Sequence[Limit], tolerance: float
) -> tuple[PriceSearch, Mixture]:
    require_measures(limits, mdp.base.measures, mdp.name)
    limits = [limit.on(mdp) for limit in limits]
    if mdp.average and mdp.has_durations:  # search the ordinary model that has the same values
        ordinary, time, *_ = evened(mdp)
        vars(ordinary)["measures"] = {name: means / time for name, means in mdp.measures.items()}
        mdp = ordinary
    mdp, gamma = discounted_by_steps(mdp, gamma)
    objective = objective_of(mdp, gamma)
    search = PriceSearch(mdp, objective, limits, mdp.expected_reward, mdp.allowed, tolerance)
    return search, _within(search)


def _within(search: PriceSearch) -> Mixture:
    if (nearest := search.nearest()).allowance > LEEWAY / 2:
        raise _unmet(search, nearest)
    return search.best(nearest.allowance)


def constrained_optimum(
    mdp: MDP, gamma: float, limits: Sequence[Limit], tolerance: float
) -> Constrained:
    search, mixed = searched(mdp, gamma, limits, tolerance)
    found, priced, prices = _stationary(search, mixed)
    chances, prices = _chances(found.policy, mdp), prices / search.units
    if mdp.average and mdp.has_durations:  # those were shares of time, and not of steps
        chances = _chances(chances / evened(mdp).time, mdp)
        priced = optimum(mdp, gamma, tolerance, mdp.expected_reward - charges(mdp, limits, prices))
    policy = np.where(priced.policy < 0, -1, chances.argmax(axis=1))
    values = objective_of(mdp, gamma).values(mdp, chances)
    bound = abs(search.ceiling - found.value) + 1e-13 * abs(found.value)
    best = Optimum(priced.q, values, policy, found.value, bound)
    plain = [it.value for it in search.candidates if _is_within(it) and not _draws(it)]
    shortfall = mixed.value - found.value if gamma == 1 and not mdp.horizon else 0.0
    rivals = max(plain, default=None), search.candidates[0].value
    return Constrained(best, chances, prices, *rivals, shortfall * (shortfall > tolerance))


def _stationary(search: PriceSearch, mixed: Mixture) -> tuple[Candidate, Optimum, Floats]:
    """The best policy that goes by the state alone, the optimum at its prices, and those prices.

    No such policy both stays in a loop for ever and passes through it, as a mixture may. So this
    is branch and bound: a branch locks that loop, or forbids one of its actions.
    """
    branches, seen, least = [(search, mixed)], set[bytes](), -np.inf
    budget = np.clip(BRANCHING_WORK // search.mdp.base.n_outcomes, 10, MOST_BRANCHES)
    while branches:
        branches.sort(key=lambda each: each[1].value)
        own, best = branches.pop()
        if best.value < least:
            break
        found = _matching(own, best)
        search.candidates += own.candidates * (own is not search)
        if found and best.value < mixed.value - search.tolerance:
            return found, own.priced, best.prices
        if found:
            return found, search.priced, mixed.prices
        members = _members(best.weights, own.candidates)
        visits = np.array([occupancy(own.mdp, own.objective.gamma, it) for _, it in members]) > 0
        if own.mdp.average and _can_alternate(own, np.any(visits[:, 0], axis=0)):
            least = max(least, best.value - search.tolerance)
        for usable in _narrowed(own, visits):
            if len(seen) >= budget:
                break
            if (key := np.packbits(usable).tobytes()) not in seen:
                seen.add(key)
                with suppress(TabqError):  # this branch cannot keep to the limits
                    branch = replace(own, usable=usable, candidates=[])
                    branches.append((branch, _within(branch)))
    # Rounding or the budget may be in the way, and the bound allows for that.
    if (found := _best_within(search)) and found.value >= least:
        return found, search.priced, mixed.prices
    raise TabqError(
        f"The best within {' and '.join(map(str, search.limits))} is to choose at random once "
        "whether to stay in some loop for ever. tabq found no policy that does as well from the "
        "state alone. Use a gamma below 1, or a horizon."
    )


def _can_alternate(search: PriceSearch, lasting: Bools) -> bool:
    """Whether a policy could go back and forth between two of these loops. The more rarely it did,
    the more it would earn, so that none would be the best."""
    moves, settled = moves_of(search.mdp), lasting.any(axis=1)
    loops, joined = (endless_pairs(moves, it)[1][settled] for it in (lasting, search.usable))
    return len(set(loops)) > len(set(joined))


def _narrowed(search: PriceSearch, visits: Bools) -> Iterator[Bools]:
    """Of the usable actions, at a loop that one member stays in and another passes through.
    `visits` marks each member's `occupancy`."""
    mdp = search.mdp
    for lasting in visits[:, 0]:
        is_left = (visits[:, 1] & ~lasting).any(axis=(0, 2)) & lasting.any(axis=1)
        for state in np.flatnonzero(is_left)[:1]:
            from_there = replace(mdp, start=1.0 * (np.arange(mdp.n_states) == state))
            loop = lasting & states_reached(from_there, 1.0 * lasting)[:, None]
            yield np.where(loop.any(axis=1, keepdims=True), loop, search.usable)
            pairs = np.argwhere(loop)
            for row, action in pairs[np.argsort(~is_left[pairs[:, 0]], kind="stable")]:
                usable = search.usable.copy()
                usable[row, action] = False
                if usable[row].any():
                    yield usable
            return


def _matching(search: PriceSearch, mixed: Mixture) -> Candidate | None:
    """One policy that earns what the mixture does, and draws lots in as few states as it can."""
    least, sound = mixed.value - search.noise(mixed), []
    for members in _equal_mixtures(search, mixed):
        visits = sum(w * occupancy(search.mdp, search.objective.gamma, p) for w, p in members)
        for chances in _policies(search, np.asarray(visits)):
            search.candidates.append(found := search.tried(chances))
            if _is_within(found) and found.value >= least:
                if _draws(found) <= len(search.limits):
                    return found
                sound.append(found)
    return min(sound, key=_draws, default=None)


def _policies(search: PriceSearch, visits: Floats) -> Iterator[Floats]:
    """Each action's share of a state's visits, first with the lots that matter least left out.
    Where there are no visits, or only passing ones, the prices choose the action."""
    mdp, (lasting, passing) = search.mdp, visits
    settled = lasting.any(axis=1, keepdims=True)
    for counted in [lasting] * bool(mdp.average) + [np.where(settled, lasting, passing)]:
        is_visited = counted.any(axis=1, keepdims=True)
        chances = _chances(np.where(is_visited, counted, _chances(search.priced.policy, mdp)), mdp)
        drawing = np.flatnonzero(np.count_nonzero(chances, axis=1) > 1)
        stakes = np.sort(counted[drawing], axis=1)[:, :-1].sum(axis=1)
        drawing = drawing[np.argsort(-stakes, kind="stable")]
        for kept in range(min(len(search.limits) + 1, len(drawing))):
            rounded, rest = chances.copy(), drawing[kept:]
            rounded[rest] = _chances(chances[rest].argmax(axis=1), mdp)
            yield rounded
        yield chances


def _equal_mixtures(search: PriceSearch, mixed: Mixture) -> Iterator[Members]:
    """The best mixture, and others that are as good."""
    members = _members(mixed.weights, search.candidates)
    if (plain := _best_within(search)) and plain.value >= mixed.value - search.aim:
        yield [(1.0, plain.policy)]
    # Whatever is made of actions that are best at the prices is as good, if it leaves no slack
    # in a limit that has a price.
    priced = compress(search.limits, mixed.prices > 0)
    ties = replace(search, limits=[*search.limits, *(it._replace(sign=-it.sign) for it in priced)])
    yield from _corners(search, ties, members)
    # Policies that settle in separate loops may be joined by one that takes every such action.
    joining = ties.tried(uniform_over(search.priced.optimal_actions(search.mdp)))
    if joining.is_finite:
        ties.candidates = [joining, *(ties.tried(policy) for _, policy in members)]
        ties.candidates = [it._replace(value=float(it is joining)) for it in ties.candidates]
        weights = ties.mixture(ties.mixture(None).allowance).weights
        yield from _corners(search, ties, _members(weights, ties.candidates))


def _corners(search: PriceSearch, ties: PriceSearch, members: Members) -> Iterator[Members]:
    """Any reward that breaks the ties among the members' actions leads to a corner of the linear
    programme, where few states draw."""
    rng, before = np.random.default_rng(0), np.inf
    while True:
        yield members
        usable = np.any([_chances(policy, search.mdp) for _, policy in members], axis=0)
        contested = usable & (usable.sum(axis=1, keepdims=True) > 1)
        if not 0 < contested.sum() < before:
            return
        before, reward = contested.sum(), -rng.random(usable.shape) * contested
        ties = replace(ties, reward=reward, usable=usable, candidates=[])
        ties.candidates += [ties.tried(policy) for _, policy in members]
        try:
            members = _members(ties.best(ties.mixture(None).allowance).weights, ties.candidates)
        except TabqError:  # as where a member goes round a free loop for ever
            return
        search.candidates += [search.tried(policy) for _, policy in members]


def _members(weights: Floats, candidates: list[Candidate]) -> Members:
    return [(weights[at], candidates[at].policy) for at in np.flatnonzero(weights)]


def _chances(policy: Choices, mdp: MDP) -> Floats:
    weights = as_chances(policy, mdp.n_actions)
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300))


def _is_within(candidate: Candidate) -> bool:
    return bool(candidate.excess.max() <= LEEWAY)


def _best_within(search: PriceSearch) -> Candidate | None:
    return max(filter(_is_within, search.candidates), key=lambda it: it.value, default=None)


def _draws(candidate: Candidate) -> int:
    """In how many states."""
    policy = candidate.policy
    return int((np.count_nonzero(policy, axis=1) > 1).sum()) if policy.ndim == 2 else 0


def _unmet(search: PriceSearch, nearest: Mixture) -> TabqError:
    eased = []
    for limit, excess in zip(search.limits, nearest.excess * search.units, strict=True):
        level = Decimal(f"{limit.level + limit.sign * excess:.11g}")
        outward = Context(6, ROUND_CEILING if limit.sign > 0 else ROUND_FLOOR)
        eased.append(limit._replace(level=float(outward.plus(level))) if excess > 0 else limit)
    asked, near = (" and ".join(map(str, limits)) for limits in (search.limits, eased))
    return TabqError(f"No policy keeps to {asked}. The nearest that one can get is {near}.")
