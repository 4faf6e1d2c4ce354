"""Rewriting a program so that its sums, subscripts and loops pass through a `Watch`."""

import ast
import copy
import re
from typing import Any

from tabq.checking.layouts import N_ACTIONS, N_STATES
from tabq.checking.parsing import parsed_at
from tabq.checking.roles import role_of
from tabq.checking.stand_ins import lent

WATCH = "_tabq_"  # the name by which a program reaches its watch
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv"}
_TESTS = {ast.Lt: ("lt", "gt"), ast.Gt: ("gt", "lt"), ast.LtE: ("le", "ge"), ast.GtE: ("ge", "le")}
_CONVERTERS = ("int", "float", "round", "np.round", "np.around")
_TOTALS = ("sum", "dot", "mean", "inner")
_LEAVING = "{1} = {0}.period\nif {0}.is_past({1}): break"
# Loops that write, or a call.
_TRAINS = re.compile(r"(?s)(\b(for|while) .*){2}\] \+?= |(train|learn)\w*\(")
_ENDS = re.compile(r"(?i)done|termin|goal|finish|over\b|\bend")
_MAXIMUM = re.compile(r"max\(([\w.]+)\[(:, )?|([\w.]+)\[(:, )?[^\[\]]*\]\.(?:arg)?max\(")
_STOPS = re.compile(r"load|(?i:usage)")
_FLAG = re.compile(r"(?i)[\w.]*\b(is_?)?train(ing)?(_mode)?\b(?![(.])")
_RL_GLUE = """
def episodes_of_{0}(env):
    agent, sizes = {0}(), dict(num_states={1}, num_actions={2}, seed=0)
    agent.agent_init(dict(sizes, epsilon=0.1, step_size=0.25, discount=0.9))
    for _ in range(1000):
        action, done = agent.agent_start(env.reset()), False
        while not done:
            state, reward, done = env.step(action)
            action = agent.agent_end(reward) if done else agent.agent_step(reward, state)
"""


class Instrumenter(ast.NodeTransformer):
    """Passes sums, subscripts and loops through the watch. Every line keeps its number."""

    def visit(self, node: ast.AST) -> Any:
        match node := self.generic_visit(node):
            case ast.BinOp(left, operator, right) if name := _OPERATORS.get(type(operator)):
                return _call("apply", node, ast.Constant(name), left, right)
            case ast.AugAssign(target, operator, value) if name := _OPERATORS.get(type(operator)):
                change = ast.Constant(f"i{name}"), value
                if isinstance(target, ast.Subscript):
                    return _line("change", node, target.value, target.slice, *change, _stem(target))
                (old := copy.copy(target)).ctx = ast.Load()
                new = _call("apply", node, change[0], old, value)
                return ast.copy_location(ast.Assign([target], new), node)
            case ast.Assign([*_, ast.Subscript(holder, key) as target] as targets, value):
                if len({*map(ast.unparse, targets)}) == 1:
                    return _line("write", node, value, holder, key, _stem(target))
            case ast.Subscript(holder, key, ast.Load()):
                return _call("read", node, holder, key)
            case ast.Call(ast.Attribute(_, "get" | "setdefault") as method, [_, *_] as given, []):
                return _call("look_up", node, method, *given)
            case ast.Call(function, [_, *_] as given, []) if ast.unparse(function) in _CONVERTERS:
                return _call("converted", node, function, *given)
            case ast.Call(ast.Attribute(_, name) | ast.Name(name), given, []) if name in _TOTALS:
                return _call("totalled", node, node.func, *given)
            case ast.BinOp(left, ast.MatMult(), right):
                return _call("dotted", node, left, right)
            case ast.Compare(left, [test], [right]) if tests := _TESTS.get(type(test)):
                for name, epsilon, other in ((tests[0], left, right), (tests[1], right, left)):
                    label = getattr(epsilon, "id", None) or getattr(epsilon, "attr", "")
                    if label != "e" and role_of(label) == "epsilon":
                        return _call("explores", node, ast.Constant(name), epsilon, other)
            case ast.Assign([ast.Tuple(parts)], ast.Call(function)):
                # Such as `there, reward, done = move(here, action)`: a step of the world.
                roles, lines = [role_of(ast.unparse(part)) for part in parts], [node]
                names = {r: p.id for r, p in zip(roles, parts, strict=True) if type(p) is ast.Name}
                if getattr(function, "attr", "") == "step":
                    lines[:0] = parsed_at(node, f"{WATCH}.unpacked = {roles}")
                if "reward" in names and (end := names.get("terminated") or names.get("done")):
                    lines += parsed_at(node, f"{WATCH}.stepped({names['reward']}, {end})")
                return lines
            case ast.While() | ast.For(_, ast.Call() | ast.Name() | ast.Attribute()):  # no [a, b]
                began = f"{WATCH}{node.lineno}"
                before, inside = parsed_at(node, _LEAVING.format(WATCH, began))
                node.body.insert(0, inside)
                return [before, node]
        return node


def switch_on(tree: ast.Module) -> bool:
    """Make each `if` take a branch that trains, or that loads no table. True if any changed."""
    before = ast.unparse(tree)
    loops = (node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While))
    repeated = {node for loop in loops for node in ast.walk(loop)}
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.If)):
        test, ways = ast.unparse(node.test), [ast.Module(w, []) for w in (node.body, node.orelse)]
        gain, loss = (
            bool(_TRAINS.search(w)) - bool(_STOPS.search(w)) for w in map(ast.unparse, ways)
        )
        # In a loop, a test is of the step, unless it names a mode.
        is_of_step = _ENDS.search(test) or (node in repeated and "'" not in test)
        if gain != loss and not is_of_step and "__name__" not in test:
            test = str(gain > loss)
        node.test = ast.parse(_FLAG.sub("True", test), mode="eval").body
    return ast.unparse(tree) != before


def turn_tables(tree: ast.Module) -> None:
    """An array whose only maxima are over its first axis is used through a view with that last."""
    searched = [(a or c, b or d) for a, b, c, d in _MAXIMUM.findall(ast.unparse(tree))]
    by_column = {name for name, _ in searched} - {name for name, first in searched if not first}
    for name in (each for each in by_column if not each.endswith("loc")):  # as of a data frame
        cells = [
            (node, node.slice.elts)
            for node in ast.walk(tree)
            if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple)
            if ast.unparse(node.value) == name
        ]
        # A plot of one action searches a column too.
        ends_in_action = any(role_of(ast.unparse(keys[-1])) == "action" for _, keys in cells)
        if len({len(keys) for _, keys in cells}) == 1 and not ends_in_action:
            for cell, (action, *state) in cells:
                cell.value = _call("turned", cell, cell.value)
                cell.slice = ast.Tuple([*state, action], ast.Load())


def join_writes(tree: ast.Module) -> None:
    """`cell *= keep` and then `cell += step` are one update, and become one write."""
    blocks = (b for node in ast.walk(tree) for _, b in ast.iter_fields(node) if type(b) is list)
    for block in blocks:
        for at in reversed(range(len(block))):
            match block[at : at + 2]:
                case ast.AugAssign(ast.Subscript() as cell, ast.Mult(), keep), line:
                    old, (again, _, step) = ast.unparse(cell), ast.unparse(line).partition(" += ")
                    # A step that reads the table might find the cell half changed.
                    if old == again and f"{old.partition('[')[0]}[" not in step:
                        joined = f"{old} = {old} * ({ast.unparse(keep)}) + ({step})"
                        block[at : at + 2] = parsed_at(line, joined)


def answer_prompts(tree: ast.Module) -> None:
    """What is asked for, or read from the command line, suits the name that it is given."""
    for line in (node for node in ast.walk(tree) if isinstance(node, ast.Assign)):
        answer = lent(ast.unparse(line.targets[0]).rpartition(".")[2])
        is_asked = re.search(r"^[\w(]*((raw_)?input\(|sys\.argv\[\d\])", ast.unparse(line.value))
        if is_asked and type(answer) in (int, float):
            (given,) = parsed_at(line, repr(answer if "(" in is_asked[0][:-1] else str(answer)))
            line.value = given.value


def add_episodes(tree: ast.Module) -> None:
    """An agent for RL-Glue learns in two methods, and its course supplies the loop around them."""
    for kind in [node for node in tree.body if isinstance(node, ast.ClassDef)]:
        if {"agent_step", "agent_end"} <= {getattr(node, "name", "") for node in kind.body}:
            tree.body += ast.parse(_RL_GLUE.format(kind.name, N_STATES, N_ACTIONS)).body


def _stem(cell: ast.expr) -> ast.expr:
    """The name of what is subscripted, as `table` in `self.table.loc[state][action]`."""
    match cell:
        case ast.Subscript(holder) | ast.Attribute(holder, "loc" | "iloc" | "at"):
            return _stem(holder)
        case ast.Call(ast.Attribute(_, "read"), [holder, _]):  # a subscript, once instrumented
            return _stem(holder)
        case ast.Call(function):
            return _stem(function)
        case ast.Attribute(_, name) | ast.Name(name):
            return ast.Constant(name)
    return ast.Constant("")


def _line(name: str, place: ast.AST, *arguments: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call(name, place, *arguments)), place)


def _call(name: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    method = ast.Attribute(ast.Name(WATCH, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(method, list(arguments), []), place)
