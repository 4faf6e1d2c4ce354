"""`tabq play`"""

from typing import Any

from tabq.cli.options import SavedRun, taking
from tabq.errors import TabqError, printable
from tabq.settings.commands import PlaySettings


@taking(PlaySettings)
def play(run: SavedRun, **options: Any) -> None:
    """Play a game against a learned policy, and see its Q-values."""
    from tabq.results.match import Match

    match = Match(run, **options)
    you, other = match.game.sides[match.side], match.game.sides[1 - match.side]
    _say(f"{match.game.name}: you are {you}. Each move shows its Q-value, for whoever makes it.")
    while not match.is_over:
        _say("", *match.picture())
        if not match.is_yours:
            _say(f"{other} plays {match.reply()}.")
        elif not _ask(match):
            return
    verdict = "You win" if match.score > 0 else "You lose" if match.score < 0 else "It is a draw"
    _say("", *match.picture(), f"{verdict}{f' ({match.score:+g})' if match.score else ''}.")


def _ask(match: Any) -> bool:
    """False if the person leaves."""
    while True:
        try:
            typed = input("Your move (or quit): ")
        except EOFError:
            print()
            return False
        try:
            match.move(typed)
        except TabqError as error:
            if typed.strip().lower() in ("q", "quit"):
                return False
            _say(str(error))
        else:
            return True


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)))
