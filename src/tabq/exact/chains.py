"""The Markov chain that a policy makes of an MDP, and what it earns."""

import numpy as np

from tabq.arrays import Bools, Choices, Floats, Ints
from tabq.compiling import compiled, compiled_later
from tabq.exact.bellman import Model
from tabq.exact.elimination import components_of, eliminated
from tabq.exact.markov_chain import Chain
from tabq.exact.mixing import is_well_mixed, modified_policy_iteration
from tabq.instructions import unsigned
from tabq.problems.mdp import MDP

SMALL = 1000  # up to this many states, dense elimination is both quickest and most accurate
MOST_FACTORED = 200_000  # states; past this, only the value itself is worth gigabytes
FADED = 1e-17  # a chance this small, even in each of a million states, is lost in rounding


def chain_of(mdp: MDP, policy: Choices, states: Ints, reward: Floats) -> Chain:
    """The chain on `states`, which the policy must not leave, paying `reward[state, action]`.

    `policy` is an action for each state (-1 to stop), or each action's probability. Several may
    be laid end to end, with their states numbered on, and each gets its own part of the chain.
    """
    chosen = policy[states]
    if policy.ndim == 1:
        row = np.flatnonzero(chosen >= 0)
        action, weights = chosen[row], np.ones(len(row))
    else:
        row, action = np.nonzero(chosen)
        weights = chosen[row, action]
    del chosen
    shift = (acting := states[row]) // mdp.n_states * mdp.n_states
    pairs = (acting - shift) * mdp.n_actions + action.astype(np.int64, copy=False)
    n, size = len(states), mdp.offsets[1:][pairs].sum() - mdp.offsets[pairs].sum()
    place = np.empty(len(policy), dtype=np.int32)
    place[states] = np.arange(n, dtype=np.int32)
    offsets, ending = np.zeros(n + 1, np.int64), np.empty(n)
    target, probability = np.empty(size, np.int32), np.empty(size)
    rewards = np.bincount(row, weights * reward.ravel()[pairs], n).astype(float, copy=False)
    chain = Chain(offsets, target, probability, ending, rewards)
    model = (mdp.offsets, mdp.next_state, mdp.probability, mdp.terminated)
    _gather(chain, np.ascontiguousarray(row), pairs, weights, shift, place, *model)
    return Chain(offsets, target[: offsets[-1]], probability[: offsets[-1]], ending, rewards)


def chain_values(chain: Chain, gamma: float, vouch: bool = True) -> Floats:
    """Each state's expected discounted return.

    At gamma 1 it is -inf or inf where the chain loses or gains for ever, and NaN where it is
    undefined: the chain may do either, or it loops with gains and losses that cancel. It is
    NaN too where a large chain ends too seldom to `vouch` for the digits.
    """
    parts = components_of(chain)
    if len(chain.reward) * parts.largest**2 <= SMALL**3:  # no more work than any small chain
        return eliminated(chain, gamma, parts)
    del parts  # factoring needs the room
    from tabq.exact.large_chains import large_chain_values

    return large_chain_values(chain, gamma, vouch)


def mixed_values(chain: Chain, gamma: float) -> Floats | None:
    """Each state's discounted return, or at gamma 1 its long-run reward a step, if the chain is
    large and soon forgets where it began."""
    ends = bool(chain.ending.any())
    if len(chain.reward) <= SMALL or (ends and gamma == 1) or not is_well_mixed(*chain[:2]):
        return None
    moves = (chain.offsets.view(np.uint64), chain.target.view(np.uint32), chain.probability)
    model = Model(*moves, chain.reward.reshape(-1, 1), float(gamma))
    if not (found := modified_policy_iteration(model, ends)):
        return None
    values, change = found
    return change if gamma == 1 else values + (change if ends else change.mean() / (1 - gamma))


def value_near_start(chain: Chain, start: Floats, gamma: float) -> float | None:
    """The value from `start`, by following the discounted chance of being in each state until it
    has faded. On a huge map that stays near the start. None if it takes longer than solving."""
    n, total, chance = len(start), 0.0, start.copy()
    waiting, is_waiting = np.empty(n, np.int64), start > 0
    count = int(is_waiting.sum())
    waiting[:count] = np.flatnonzero(is_waiting)
    head = 0
    for _ in range(8):
        earned, head, count = _pass_on(chain, gamma, chance, waiting, is_waiting, head, count)
        total += earned
        if count == 0:
            lasting = 1 / (1 - gamma) if gamma < 1 else 1.0
            unsure = chance.sum() * np.abs(chain.reward).max() * lasting
            if unsure > 1e-9 * abs(total) and n <= MOST_FACTORED:
                return None  # what lies far off is all that there is
            return total + float(chance @ chain.reward) * lasting
        if count > n / 4:
            break
    return None


def return_within(chain: Chain, start: Floats, limit: int) -> float:
    """The expected sum of the first `limit` rewards."""
    n = len(start)
    if n <= SMALL and limit > 100_000:
        # The extra state holds a constant 1, so that powers of the matrix add up the rewards.
        step = np.zeros((n + 1, n + 1))
        source = np.repeat(np.arange(n), np.diff(chain.offsets))
        np.add.at(step, (source, chain.target), chain.probability)
        step[:n, n], step[n, n] = chain.reward, 1
        return float(start @ np.linalg.matrix_power(step, limit)[:n, n])
    total, where = 0.0, start.copy()
    per_call = max(1, 10_000_000 // (n + len(chain.target)))  # short enough for Ctrl-C
    for done in range(0, limit, per_call):
        total += _move_forward(chain, where, np.zeros(n), min(per_call, limit - done))
        if not where.any():
            break
    return total


@compiled_later
def _gather(
    chain: Chain,
    row: Ints,
    pairs: Ints,
    weights: Floats,
    shift: Ints,
    place: Ints,
    offsets: Ints,
    next_state: Ints,
    probability: Floats,
    terminated: Bools,
) -> None:
    filled, index = 0, 0
    for state in range(len(chain.ending)):
        ending = 0.0 if index < len(row) and row[index] == state else 1.0
        while index < len(row) and row[index] == state:
            for outcome in range(offsets[pairs[index]], offsets[pairs[index] + 1]):
                chance = weights[index] * probability[outcome]
                if terminated[outcome]:
                    ending += chance
                else:
                    chain.target[filled] = place[shift[index] + next_state[outcome]]
                    chain.probability[filled] = chance
                    filled += 1
            index += 1
        chain.offsets[state + 1], chain.ending[state] = filled, ending


@compiled
def _pass_on(
    chain: Chain, gamma: float, chance: Floats, queue: Ints, queued: Bools, head: int, count: int
) -> tuple[float, int, int]:
    """Serve a round of the circular `queue`. Returns the reward, and the new head and count."""
    n, total, lost = len(chance), 0.0, 0.0
    faded = FADED * max(1 - gamma, 1e-6)
    for _ in range(10 * n):
        if count == 0:
            break
        state = unsigned(queue[head])
        head, count, queued[state] = head + 1 if head + 1 < n else 0, count - 1, False
        here, chance[state] = chance[state], 0.0
        # Kahan's sum: most of the terms are too small to move the total on their own.
        term = here * chain.reward[state] + lost
        total, lost = total + term, term - ((total + term) - total)
        for edge in range(np.uint64(chain.offsets[state]), np.uint64(chain.offsets[state + 1])):
            target = unsigned(chain.target[edge])
            chance[target] += gamma * here * chain.probability[edge]
            if chance[target] > faded and not queued[target]:
                tail = head + count
                queue[tail if tail < n else tail - n], queued[target] = target, True
                count += 1
    return total, head, count


@compiled_later
def _move_forward(chain: Chain, where: Floats, after: Floats, steps: int) -> float:
    """Advance the distribution `where`, and return the reward collected on the way."""
    total = 0.0
    for _ in range(steps):
        is_over = True
        for state in range(len(where)):
            if where[state] > 1e-40:
                is_over = False
                total += where[state] * chain.reward[state]
                for edge in range(chain.offsets[state], chain.offsets[state + 1]):
                    after[chain.target[edge]] += where[state] * chain.probability[edge]
        for state in range(len(where)):
            where[state], after[state] = after[state], 0.0
        if is_over:
            break
    return total
