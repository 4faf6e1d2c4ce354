"""Blackjack with an endless deck and no bonus for a natural. Run it: python examples/blackjack.py

A state is (the player's total, the dealer's card, whether the player counts an ace as 11).
"""

from collections import Counter
from functools import cache
from itertools import product

import tabq

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # an ace is 1


def add(total, soft, card):
    """The hand after one more card."""
    hard = total - 10 * soft + card
    soft = (soft or card == 1) and hard <= 11
    return hard + 10 * soft, soft


@cache
def dealer_totals(total, soft):
    """The chance of each final total, for a dealer who draws to 17."""
    if total >= 17:
        return {total: 1.0}
    chances = Counter()
    for card, chance in CARDS.items():
        for final, onward in dealer_totals(*add(total, soft, card)).items():
            chances[final] += chance * onward
    return chances


def outcomes(state, action):
    total, shown, soft = state
    if action == "stick":
        for final, chance in dealer_totals(*add(0, False, shown)).items():
            result = 1 if final > 21 else (total > final) - (total < final)
            yield chance, "over", result, True
        return
    for card, chance in CARDS.items():
        more, still_soft = add(total, soft, card)
        yield (chance, "over", -1, True) if more > 21 else (chance, (more, shown, still_soft), 0)


def blackjack():
    deals = Counter()
    for first, second, shown in product(CARDS, repeat=3):
        total, soft = add(*add(0, False, first), second)
        deals[total, shown, soft] += CARDS[first] * CARDS[second] * CARDS[shown]
    return tabq.MDP.from_function(deals, ["stick", "hit"], outcomes, name="blackjack", gamma=1)


if __name__ == "__main__":
    print(tabq.solve(blackjack()))
