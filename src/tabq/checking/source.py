"""Reading a student's file, and running only the statements that a function in it needs."""

import __future__

import ast
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from tabq.checking.tracebacks import error_words
from tabq.errors import TabqError
from tabq.problems.simulators.importing import python_text, without_magics

_FILLING = ("append", "extend", "add", "update", "setdefault")
_LAZY_HINTS = __future__.annotations.compiler_flag  # so that no type hint can fail


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(without_magics(python_text(path)), path.name)
    except OSError as error:
        raise TabqError(f"Cannot read it: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TabqError("It is not UTF-8 text. Save it as UTF-8.") from None
    except SyntaxError as error:
        place = f"Line {error.lineno}" if error.lineno else "It"
        raise TabqError(f"{place} is not valid Python: {error.msg}.") from None
    except ValueError:
        raise TabqError("It is neither Python nor a notebook.") from None


def top_level(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements, with those under `if __name__ == "__main__"`."""
    for statement in body:
        if isinstance(statement, ast.If) and "__name__" in names_in(statement.test):
            yield from top_level(statement.body)
        elif isinstance(statement, ast.Import):  # one by one, since one may be missing
            yield from (ast.copy_location(ast.Import([a]), statement) for a in statement.names)
        else:
            yield statement


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def words_in(node: ast.AST) -> set[str]:
    """Names and attributes."""
    return names_in(node) | {p.attr for p in ast.walk(node) if isinstance(p, ast.Attribute)}


def reads(node: ast.AST) -> set[str]:
    """The names that a statement takes from outside itself."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        shared = {name for p in ast.walk(node) if isinstance(p, ast.Global) for name in p.names}
        own = {p.arg for p in ast.walk(node) if isinstance(p, ast.arg)}
        own |= {p.id for p in ast.walk(node) if isinstance(p, ast.Name) and _is_stored(p)}
        return (names_in(node) - own) | shared | names_in(node.args)
    if isinstance(node, ast.Name):
        return set() if _is_stored(node) else {node.id}
    return set().union(*map(reads, ast.iter_child_nodes(node)))


def binds(node: ast.AST) -> set[str]:
    """The names that a statement sets, or fills."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.comprehension):
        return set()
    if _is_stored(node) or (isinstance(node, ast.Attribute) and node.attr in _FILLING):
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        return {node.id} if isinstance(node, ast.Name) else set()
    return set().union(*map(binds, ast.iter_child_nodes(node)))


def needed(statements: list[ast.stmt], wanted: Collection[str]) -> list[ast.stmt]:
    """Those that give the `wanted` names their values, directly or not."""
    names, facts = {*wanted, "*"}, [(s, binds(s), reads(s)) for s in statements]
    while more := {name for _, bound, read in facts if bound & names for name in read} - names:
        names |= more
    return [statement for statement, bound, _ in facts if bound & names]


def without_training(statements: list[ast.stmt], learners: Collection[str]) -> list[ast.stmt]:
    """Leave out what steps an environment, learns or waits for input, even through a function."""
    busy = {*learners, "step", "input"}
    functions = [p for s in statements for p in ast.walk(s) if isinstance(p, ast.FunctionDef)]
    while more := {f.name for f in functions if _calls(f) & busy} - busy:
        busy |= more
    return [
        statement
        for statement in statements
        if isinstance(statement, ast.FunctionDef | ast.ClassDef)
        or not (_calls(statement) & busy or isinstance(statement, ast.While))
        or isinstance(getattr(statement, "value", None), ast.Lambda)
    ]


def run(statements: list[ast.stmt], path: Path, names: dict[str, Any]) -> list[str]:
    """Run each in turn, and return what went wrong. The function may do without what failed."""
    failures = []
    for statement in statements:
        try:
            exec(compile(ast.Module([statement], []), path.name, "exec", _LAZY_HINTS), names)
        except (Exception, SystemExit) as error:
            failures.append(error_words(error))
    return failures


def _is_stored(node: ast.AST) -> bool:
    is_target = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    return is_target and isinstance(getattr(node, "ctx", None), ast.Store)


def _calls(node: ast.AST) -> set[str]:
    called = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    return {getattr(function, "id", None) or getattr(function, "attr", "") for function in called}
