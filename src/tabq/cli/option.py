"""How an option is declared."""

from typing import NamedTuple


class Option(NamedTuple):
    name: str
    metavar: str
    help: str
    repeatable: bool = False
    aliases: tuple[str, ...] = ()
