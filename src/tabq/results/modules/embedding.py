"""A function as Python source that stands alone: its own text, and all that it reaches by name.

Libraries are imported. Users' code and tabq's own are copied, and values are written as literals.
An object becomes a namespace with just the attributes that the copied code mentions, and a dict
keeps just the keys that it reads, since a user's settings may hold a password too.
"""

import ast
import base64
import builtins
import collections
import dis
import itertools
import json
import linecache
import math
import sys
from collections.abc import Collection, Iterator
from enum import Enum
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tabq.errors import TabqError
from tabq.problems.simulators.source import codes_in, is_users

LONG = 1000  # entries; Python is slow to compile a longer dict, which is therefore JSON
_CACHED = type(cache(len))
# With any other special method, an object does things that a namespace would not.
_NOT_CARRIED = {"__getitem__", "__getattr__", "__len__", "__iter__", "__contains__", "__bool__"}

Keys = tuple[object, ...]  # ("shop", "cap") for config["shop"]["cap"], and () for all of config


class NotEmbeddable(TabqError):
    def __init__(self, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"The policy cannot be written as a module, because {cause}. A function of yours is "
            "copied from its file, with the functions, libraries and plain values that it uses."
        )


class Source:
    def __init__(self, name: str, thing: object) -> None:
        self.imports: dict[str, str] = {}  # each statement, and its package
        self._lines: list[str] = []
        self._things: dict[str, Any] = dict.fromkeys(vars(builtins), self)  # by name
        self._names: dict[int, str] = {}  # of what has an identity, by its id
        self._objects: dict[str, object] = {}
        self._mentioned: set[str] = set()  # attributes, in any code
        self._read: dict[str, set[Keys]] = {"__call__": {()}}  # attributes, in users' code
        self._bind(name, thing)
        done: list[object] = []
        while waiting := [each for each in self._attributes() if each not in done]:
            done += waiting
            for owner, attribute, reads in waiting:
                value = _narrowed(getattr(self._objects[owner], attribute), reads)
                self._lines.append(f"{owner}.{attribute} = {self._text(value, attribute)}")

    def __str__(self) -> str:
        text = "\n".join([*sorted(self.imports, key=lambda line: line[0] == "f"), "", *self._lines])
        return text.replace("\n\n\n\n\n", "\n\n\n").strip() + "\n"

    def _attributes(self) -> Iterator[tuple[str, str, set[Keys]]]:
        for owner, thing in self._objects.items():
            for name in sorted(self._mentioned if _is_tabqs(thing) else self._read):
                if name.isidentifier() and hasattr(thing, name):
                    yield owner, name, {()} if _is_tabqs(thing) else {*self._read[name]}

    def _bind(self, wanted: str, thing: Any) -> str:
        """Defines it at the top level, and gives its name there."""
        thing = getattr(thing, "py_func", thing.__wrapped__ if type(thing) is _CACHED else thing)
        spare = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        name = self._names.get(id(thing)) or next(
            each for each in spare if self._things.get(each, thing) is thing
        )
        if name in self._things:
            return name
        self._things[name] = thing
        if not isinstance(thing, int | float | str | None):
            self._names[id(thing)] = name
        if statement := _import_of(thing, name):
            self.imports[statement] = statement.split()[1].partition(".")[0]
        elif isinstance(thing, FunctionType):
            self._lines.append(f"\n\n{self._definition(name, thing)}\n\n")
        elif _is_plain_object(thing):
            self._objects[name] = thing
            made = f"{self._bind('SimpleNamespace', SimpleNamespace)}()"
            if callable(thing):  # a partial takes attributes too
                self._mentioned.add("__call__")
                made = f"{self._bind('partial', partial)}(lambda *a, **k: {name}.__call__(*a, **k))"
            self._lines.append(f"{name} = {made}")
        else:
            self._lines.append(f"{name} = {self._value(thing, wanted)}")
        return name

    def _text(self, thing: Any, wanted: str) -> str:
        """An expression for it. What needs a statement is given a name."""
        is_named = isinstance(thing, type | FunctionType | np.ndarray) or _is_plain_object(thing)
        if is_named or hasattr(thing, "py_func") or type(thing) is _CACHED or _import_of(thing, ""):
            own = getattr(thing, "__name__", type(thing).__name__.lower())
            return self._bind(own if own.isidentifier() and own != "ndarray" else wanted, thing)
        return self._value(thing, wanted)

    def _value(self, thing: Any, name: str) -> str:
        kind, text = type(thing), partial(self._text, wanted=name)
        if kind in (type(None), bool, int, str, bytes, range, float):
            return repr(thing) if kind is not float or math.isfinite(thing) else f"float('{thing}')"
        if isinstance(thing, np.generic):
            return text(thing.item())
        if kind is np.ndarray and not thing.dtype.hasobject and thing.dtype.names is None:
            data = f"{text(base64.b64decode)}({base64.b64encode(thing.tobytes())!r})"
            array = f"{self._bind('np', np)}.frombuffer({data}, {thing.dtype.str!r})"
            return f"{array}.reshape({thing.shape})"
        if kind is dict and len(thing) > LONG and _is_json(thing):
            return f"{text(json.loads)}({json.dumps(thing, separators=(',', ':'))!r})"
        if kind is dict:
            entries = [f"{text(key)}: {text(value)}" for key, value in thing.items()]
            return "{" + ("\n    " if entries else "") + ",\n    ".join(entries) + "}"
        if kind in (list, tuple, set, frozenset):
            items = ", ".join(map(text, thing))
            if kind is tuple:
                return f"({items}{',' * (len(thing) == 1)})"
            return f"[{items}]" if kind is list else f"{kind.__name__}([{items}])"
        if kind is partial and all(map(str.isidentifier, thing.keywords)):
            keywords = (f"{key}={self._text(it, key)}" for key, it in thing.keywords.items())
            given = ", ".join([*map(text, (thing.func, *thing.args)), *keywords])
            return f"{self._bind('partial', partial)}({given})"
        if kind is MethodType and isinstance(thing.__func__, FunctionType):
            return text(partial(thing.__func__, thing.__self__))
        if isinstance(thing, type) and issubclass(thing, tuple) and _is_plain_record(thing):
            fields = vars(thing)["_fields"], [*vars(thing)["_field_defaults"].values()]
            made = f"{text(collections.namedtuple)}({thing.__name__!r}, {fields[0]}"
            return f"{made}, rename=True, defaults={text(fields[1])})"
        if isinstance(thing, tuple) and _is_plain_record(kind):
            return f"{text(kind)}._make({text(list(thing))})"
        if isinstance(thing, type) and issubclass(thing, Exception):
            return next(base for base in thing.__mro__ if base.__module__ == "builtins").__name__
        what = "a class" if isinstance(thing, type) else f"a {kind.__name__}"
        raise NotEmbeddable(f"it uses `{name}`, {what} that cannot be copied")

    def _definition(self, name: str, function: FunctionType) -> str:
        node, code = _node_of(function), function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for each in [*ast.walk(node)]:
            match each:
                case ast.Import() | ast.ImportFrom() | ast.Global() | ast.Nonlocal():
                    raise NotEmbeddable(f"{code.co_name} has the line `{ast.unparse(each)}`")
                case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), method)):
                    owner = cells["__class__"].cell_contents
                    each.func = ast.Name(self._bind(method, getattr(super(owner, owner), method)))
                    each.args.insert(0, ast.Name(code.co_varnames[0]))
                case ast.arg():
                    each.annotation = None
                case ast.FunctionDef():
                    each.returns = None
                case ast.AnnAssign():
                    each.annotation = ast.Name("object")
        given, by_name = node.args, function.__kwdefaults__ or {}
        given.defaults, given.kw_defaults = [], [None] * len(given.kwonlyargs)
        known = function.__globals__ | {n: it.cell_contents for n, it in cells.items()}
        known.pop("__file__", None)  # the module has its own
        reads = collections.defaultdict[str, set[Keys]](set)
        for read, is_attribute, keys in _reads_in(node):
            if not is_attribute:
                reads[read].add(keys)
                continue
            self._mentioned.add(read)
            if not _is_tabqs(function):
                self._read.setdefault(read, set()).add(keys)
        used = (n for n in _globals_in(ast.unparse(node)) if n in known)
        renamed = {n: self._bind(n, _narrowed(known[n], reads[n])) for n in used}
        own = {name for each in codes_in(code) for name in (*each.co_varnames, *each.co_cellvars)}
        renamed |= {name: f"{name}_" for name in own & {*renamed.values()} - renamed.keys()}
        for each in ast.walk(node):
            if isinstance(each, ast.Name):
                each.id = renamed.get(each.id, each.id)
            elif isinstance(each, ast.arg):
                each.arg = renamed.get(each.arg, each.arg)
        given.defaults = [ast.Name(self._text(it, "default")) for it in function.__defaults__ or ()]
        given.kw_defaults = [
            ast.Name(self._text(by_name[it.arg], it.arg)) if it.arg in by_name else None
            for it in given.kwonlyargs
        ]
        if isinstance(node, ast.Lambda):
            return f"{name} = {ast.unparse(node)}"
        node.name = name
        return ast.unparse(node)


def _node_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    """Without its decorators, since `function` is what they were given."""
    code, found = function.__code__, list[ast.FunctionDef | ast.Lambda]()
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        tree = ast.Module([], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = [*getattr(node, "decorator_list", ()), node][0].lineno
            if (first, getattr(node, "name", "<lambda>")) == (code.co_firstlineno, code.co_name):
                vars(node)["decorator_list"] = []
                found.append(node)
    if len(found) != 1:
        raise NotEmbeddable(f"the text of {code.co_name} is in no file, or shares its line")
    return found[0]


def _reads_in(node: ast.AST, keys: Keys = ()) -> Iterator[tuple[str, bool, Keys]]:
    """Each name that is read, whether it is an attribute, and the fixed keys that follow it."""
    parts = [*ast.iter_child_nodes(node)]
    match node:
        case ast.Subscript(inner, ast.Constant(key), ast.Load()):
            yield from _reads_in(inner, (key, *keys))
            return
        case ast.Call(ast.Attribute(inner, "get"), [ast.Constant(key), *_]):
            yield from [("get", True, ()), *_reads_in(inner, (key, *keys))]
            del parts[0]
        case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
            yield name, True, keys
        case ast.Name(name) | ast.Attribute(_, name):
            yield name, isinstance(node, ast.Attribute), keys
    for part in parts:
        yield from _reads_in(part)


def _narrowed(value: Any, reads: Collection[Keys]) -> Any:
    if type(value) is not dict or () in reads:
        return value
    rests = {key: {rest[1:] for rest in reads if rest[0] == key} for key in value}
    return {key: _narrowed(value[key], rests[key]) for key in value if rests[key]}


def _globals_in(text: str) -> list[str]:
    codes = codes_in(compile(text, "<copy>", "exec", dont_inherit=True))
    steps = (step for code in codes for step in dis.get_instructions(code))
    return [*dict.fromkeys(it.argval for it in steps if it.opname in ("LOAD_GLOBAL", "LOAD_NAME"))]


def _is_copied(thing: object) -> bool:
    return _is_tabqs(thing) or is_users(thing, None)


def _is_tabqs(thing: object) -> bool:
    home = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return str(home).partition(".")[0] == "tabq"


def _import_of(thing: Any, name: str) -> str:
    """Empty unless it is a library's module, or is to be found by name in one."""
    if isinstance(thing, ModuleType) and not _is_copied(thing):
        return f"import {thing.__name__}" + f" as {name}" * (name != thing.__name__)
    home = "numpy" if isinstance(thing, np.ufunc) else getattr(thing, "__module__", None)
    own = getattr(thing, "__name__", None)
    if not (isinstance(home, str) and isinstance(own, str)) or _is_copied(thing):
        return ""
    is_there = getattr(sys.modules.get(home), own, None) is thing
    return (f"from {home} import {own}" + f" as {name}" * (name != own)) * is_there


def _is_plain_object(thing: object) -> bool:
    if isinstance(thing, type | FunctionType | Enum) or _NOT_CARRIED & {*dir(type(thing))}:
        return False
    is_own = _is_copied(thing if isinstance(thing, ModuleType) else type(thing))
    return is_own or type(thing) is SimpleNamespace


def _is_plain_record(kind: type) -> bool:
    """A named tuple with no methods of its own."""
    fields = vars(kind).get("_fields")
    return fields is not None and all(name in fields or name[0] == "_" for name in vars(kind))


def _is_json(table: dict[Any, Any]) -> bool:
    try:
        return bool(json.loads(json.dumps(table)) == table)
    except (TypeError, ValueError):
        return False
