"""What a name stands for, so that a function can be given the right arguments."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, permutations, product
from numbers import Real
from typing import Any

_NEXT, _OLD = "next|nxt|new|future|succ|successor|following", "prev|previous|old|last"
_NOW, _LATER = f"{_OLD}|cur|curr|current|this|chosen", f"{_NEXT}|prime|p|dash|2|t1|tp1|_"
_STATE, _ACTION = "s|st|state|obs|observation|o|pos|position|loc|location|cell", "a|act|action|move"
_KINDS = "all|valid|legal|possible|available|allowed"
_VALUES = "q(values?|vals?|s|row)?|values?|row|actionvalues"
# Matched whole, in this order, against the name in lower case and without underscores.
_ROLES = {
    "n_actions": "(n|num|nb|no|numberof|numof|total)act(ion)?s?|action(s?count|size|dim|n|num)"
    "|actionspace(size|n)",
    "n_states": "(n|num|nb|no|numberof|numof|total)(states|obs)|state(s?count|size|dim|n)"
    "|(state|observation)spacesize",
    "state": f"({_NOW})?({_STATE})({_NOW}|t|0)?|state1",
    "action": f"({_NOW})?({_ACTION})({_NOW}|t|0|taken)?|action1",
    "next_state": f"({_NEXT}|n)({_STATE})|({_STATE})({_LATER}|1)|arrival",
    "next_action": f"({_NEXT}|n)({_ACTION})|({_ACTION})({_LATER}|1)",
    "legal": f"(get|list)({_KINDS})?(actions|moves)|actionfn",
    "actions": f"({_KINDS})?({_NEXT})?(actions|moves)|action(list|set|names)",
    "states": "(all)?states|state(list|names)",
    "binning": "(get|to)?(discreti[sz]e|digiti[sz]e|bucketi[sz]e|encode)(state|obs.*)?|binstate"
    "|(state|obs|pos)(to|2)(state|bucket|bins?)?|getstate",
    "action_space": "actionspace",
    "observation_space": "observationspace",
    "q": "(my|the)?(q(table|tab|tbl|matrix|mat|dict|array|function|func|map|s)?|table"
    "|actionvalues|qval(ue)?s(table)?)|values",
    "value": f"({_NOW})(q|qval|qvalue|value|val|estimate)|q({_NOW}|sa|val)|q?value|old|estimate",
    "next_value": f"(max|best)({_NEXT})?(q|qvalue|value)({_NEXT})?|(max|best)({_NEXT})"
    f"|({_NEXT})(max|best)q?|({_NEXT})?qmax({_NEXT})?|q({_NEXT})max",
    "next_row": f"({_NEXT})(state)?({_VALUES})|({_VALUES})({_NEXT}|prime)(state)?",
    "row": "q?row|qstate|stateq(values)?|statevalues",
    "reward": "(immediate|step|next)?(r|rew|rwd|reward)(t|t1|tp1|1|next)?",
    "terminated": f"(is|has)?({_NEXT})?(state)?(is)?(terminated|terminal|term|terminate)(state)?",
    "truncated": "(is|was)?(truncated|trunc|truncation|timeout|timedout)",
    "done": "(is|episode|game)?(done|d|end|ended|finished|over|final)(flag)?",
    "going": "notdone|nonterminal|notterminal|notterminated",
    "alpha": "(learning)?alpha|alfa|α|lr|(current)?learn(ing)?rate(a|alpha)?|stepsize|eta|lrate",
    "gamma": "gamma|gama|γ|discount(factor|rate|ing)?(g|gamma)?|df|rewarddecay|g",
    "epsilon": "epsilon|eps|ε|e|egreedy|explor(e|ation)(rate|prob|probability|proba)?|exprate",
    "visits": "n(sa|visits|table)?|(visit|sa|stateaction)?counts?|(num)?visits",
    "time": "t|(n|num)?(episode|step)(num|number)?|ep|timestep|iteration",
    "transition": "transition|trajectory|experience|exp|sample|sars|sarsa",
    "rng": "rng|(np)?random(state|gen|generator)?|gen|generator|rs|prng",
    "env": "env|environment",
    "settings": "(hyper)?param(eter)?s|config|cfg|conf|hp|settings|options|agent|learner",
    "exploring": "(is)?(training|train|exploring)",
}
_COORDINATE = re.compile(f"({_NEXT}|n)?_?(row|col|column|x|y)_?({_NEXT}|2)?1?")
_SHORT = {"nA": "nactions", "nS": "nstates", "A": "action", "n": "nactions"}

STEP = ("state", "action", "reward", "next_state")
# The order in which parameters with unknown names are taken to come.
_USUAL = {"update": ["q", *STEP, "done", "alpha", "gamma", "next_action", "transition"]}
_USUAL["choice"] = ["q", "state", "epsilon", "n_actions"]
# What else a name may mean: `next_q` may be a row or its best value, and `actions` their number.
_OR = {"action_space": ["actions", "n_actions"], "actions": ["n_actions"], "time": ["transition"]}
_OR |= {"next_row": ["next_value"], "value": ["row"], "row": ["value"]}
_OTHER_JOBS = "^__|test|error|target|delta|store|remember|push|append|record|print|log"
_MOST_GUESSES = 120


@cache
def role_of(name: str) -> str | None:
    plain = re.sub("_(?!$)|(idx|index|id|key)$|discrete|discreti[sz]ed", "", name.lower())
    plain = _SHORT.get(name, plain)
    return next((role for role, known in _ROLES.items() if re.fullmatch(known, plain)), None)


def roles_of(names: Sequence[str]) -> dict[str, str]:
    """Names are read together: `state` is the next state beside `old_state`."""
    roles = {name: role for name in names if (role := role_of(name))}
    for noun in ("state", "action"):
        for alike in ([name for name in roles if roles[name] == r] for r in (noun, f"next_{noun}")):
            if len(alike) == 2:
                first, second = sorted(alike, key=lambda name: not re.search(_OLD, name))
                roles |= {first: noun, second: f"next_{noun}"}
    places = {name: found for name in names if (found := _COORDINATE.fullmatch(name.lower()))}
    is_in_parts = len(places) in (2, 4) and "state" not in roles.values()
    for name, place in places.items() if is_in_parts else ():
        state = "next_state" if place[1] or place[3] else "state"
        roles[name] = f"{state}_{'row' if place[2] in ('row', 'x') else 'column'}"
    return roles


def declared(namespaces: Iterable[Mapping[str, Any]]) -> dict[str, set[float]]:
    """The numbers that are called alpha, gamma and epsilon, there or in a config or an agent."""
    found: dict[str, set[float]] = {"alpha": set(), "gamma": set(), "epsilon": set()}
    for names in namespaces:
        inner = (getattr(value, "__dict__", value) for value in names.values())
        for each in (names, *(each for each in inner if type(each) is dict and len(each) < 50)):
            for name in each.keys() - {"e", "g"}:
                if isinstance(name, str) and (role := role_of(name)) in found:
                    is_rate = isinstance(value := each[name], Real) and 0 < float(value) <= 1
                    found[role] |= {float(value)} if is_rate else set()
    return found


def says_over(namespaces: Iterable[Mapping[str, Any]]) -> bool:
    """Whether a variable such as `done` or `game_over` is true."""
    true = (name for names in namespaces for name in names if names[name] is True)
    return any(role_of(name) in ("done", "terminated") for name in true)


def readings(
    job: str, names: Sequence[str], required: Collection[str], remembered: Collection[str]
) -> Iterator[dict[str, str]]:
    """Each way to give the parameters their roles, the likeliest first.

    A function that has `remembered` the last state, or action, is handed the next one.
    """
    known = {n: f"next_{r}" if r in remembered else r for n, r in roles_of(names).items()}
    unknown = [name for name in required if name not in known]
    taken = {*remembered, *(role.replace("state_row", "state") for role in known.values())}
    free = [role for role in _USUAL[job] if role not in taken]
    others = _OR | ({"action": ["actions"]} if job == "choice" else {})
    for guess in islice(permutations(free, len(unknown)), _MOST_GUESSES):
        roles = known | dict(zip(unknown, guess, strict=True))
        if not {"state", "transition", "time"} & {*roles.values(), *taken}:
            roles = {name: "row" if role == "q" else role for name, role in roles.items()}
        for each in product(*([role, *others.get(role, ())] for role in roles.values())):
            yield dict(zip(roles, each, strict=True))


def likeness(job: str, title: str, parameters: Sequence[str], algorithm: str) -> int:
    """How much a function or `Class.method` looks like the one that does `job`: 0 if not at all."""
    roles, name = {*roles_of(parameters).values()}, title.lower().rpartition(".")[2]
    if re.search(_OTHER_JOBS, name) or "approx" in title.lower():
        return 0
    if job == "choice":
        sees = roles & {"state", "state_row", "q", "row"} and not roles & {"reward", "next_state"}
        is_named = re.search("cho[oi]|select|pick|eps|policy|(^|get|take|next)_?act(ion)?$", name)
        return 1 + ("eps" in name or "epsilon" in roles) if sees and is_named else 0
    is_named = re.search("upd|learn|backup|bellman|td|sarsa|^q_?step", name)
    remembers = "state" in roles and "action" not in roles  # the state and action before
    takes_step = "reward" in roles and (remembers or any(r.startswith("next_") for r in roles))
    takes_much = "env" not in roles and len(parameters) > (3 if is_named else 5)
    if not (takes_step or takes_much or (is_named and roles & {"reward", "transition"})):
        return 0
    is_meant = all((w in title.lower()) == (w in algorithm) for w in ("expect", "sarsa", "double"))
    return 1 + takes_step + 2 * bool(is_named) + 4 * is_meant
