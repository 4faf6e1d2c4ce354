"""How much should a shop order each week? Run it: python examples/inventory.py"""

import tabq

SHELF = 10  # the most that the shop can hold
DEMAND = {0: 0.1, 1: 0.2, 2: 0.3, 3: 0.25, 4: 0.15}  # a week's customers, and their chance
PRICE, UNIT_COST, DELIVERY, STORAGE = 8, 3, 5, 0.5


def orders(stock):
    return range(SHELF - stock + 1)


def week(stock, order):
    for customers, chance in DEMAND.items():
        sold = min(stock + order, customers)
        left = stock + order - sold
        spent = UNIT_COST * order + (DELIVERY if order else 0) + STORAGE * left
        yield chance, left, PRICE * sold - spent


def inventory():
    return tabq.MDP.from_function(0, orders, week, name="inventory", gamma=0.95)


if __name__ == "__main__":
    print(tabq.solve(inventory()))
