"""What makes each built-in game from the options. problems/catalogue.py describes them."""

from tabq.games.bertrand import bertrand
from tabq.games.classics import nim, tic_tac_toe
from tabq.games.repeated import prisoners_dilemma

MAKERS = {
    "prisoners-dilemma": prisoners_dilemma,
    "bertrand": bertrand,
    "tic-tac-toe": tic_tac_toe,
    "nim": nim,
}
