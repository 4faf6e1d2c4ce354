"""Reading a student's file or notebook as a syntax tree of today's Python."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabq.checking.findings import Unchecked
from tabq.problems.simulators.importing import cells_of, without_magics

_PYTHON_2 = {  # in which many course templates are written
    r"\bprint\b *(>>)?(?=[^\s=(#.,)])": "",  # what follows it is an expression
    r"(?<=\d)L\b|\bx(?=range\()|(?<=\.)iter(?=(items|keys|values)\(\))": "",
    r"\braise (\w+),(.*)": r"raise \1(\2)",
    r"\b(except [\w.]+), *(\w+):": r"\1 as \2:",
    r"\.has_key\(": ".__contains__(",
}
# Its argmax gave a label, as where one name is given either an argmax or a random action.
_OLD_PANDAS = re.compile(
    r"(?is)\.ix\[|\b(\w+) *= *\S+choice\(\S*\bactions\).*\1 *= *\w+\.argmax\(\)"
)
_LISTS = re.compile(r"map|filter|zip|(?s:.*)\.(items|keys|values)")  # which Python 3 made lazy
_WHOLE = "__import__('numbers').Integral"
_DIVIDE = f"lambda a, b: a // b if isinstance(a, {_WHOLE}) and isinstance(b, {_WHOLE}) else a / b"
_TRANSLATED = "It is in Python 2, which was translated."


class _Eager(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        listed = ast.List([ast.Starred(node, ast.Load())], ast.Load())
        is_lazy = _LISTS.fullmatch(ast.unparse(node.func))
        return ast.fix_missing_locations(ast.copy_location(listed, node)) if is_lazy else node


class _Flooring(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        (divide,) = parsed_at(node, _DIVIDE)
        return ast.copy_location(ast.Call(divide.value, [node.left, node.right], []), node)


def parse(path: Path, notes: list[str]) -> ast.Module:
    """Python 2 is translated, and a notebook's cell that is not Python is left out, with a note."""
    try:
        cells = [without_magics(cell) for cell in cells_of(path)]
        floors = False
        for at, cell in enumerate(cells):
            if _is_valid(cell) and not re.search(r"\b(xrange|has_key|iteritems)\(", cell):
                continue
            for old, new in _PYTHON_2.items():
                cells[at] = re.sub(old, new, cells[at].expandtabs())
            if _is_valid(cells[at]):
                notes.append(_TRANSLATED)
                floors |= not _is_valid(cell)  # or it may run on Python 3 as well
            elif path.suffix.lower() == ".ipynb":
                cells[at] = "\n" * cell.count("\n")
                notes.append(f"The cell that starts {cell[:30]!r} is not Python, and was left out.")
        if "pandas" in (code := "\n".join(cells)) and _OLD_PANDAS.search(code):
            code = code.replace(".ix[", ".loc[").replace(".argmax()", ".idxmax()")
        tree = ast.parse(code, path.name)
        if floors and not re.search(r"__future__ import [\w\s,(]*division", code):
            tree = _Flooring().visit(tree)
        return _Eager().visit(tree) if _TRANSLATED in notes else tree
    except OSError as error:
        raise Unchecked(f"Cannot read it: {error.strerror}.") from None
    except SyntaxError as error:
        place = f"Line {error.lineno}" if error.lineno else "It"
        raise Unchecked(f"{place} is not valid Python: {error.msg}.") from None
    except ValueError:
        raise Unchecked("It is neither Python in UTF-8 nor a notebook.") from None


def parsed_at(place: ast.AST, code: str) -> list[Any]:
    """Statements to add to a program, so that an error in them names the student's own line."""
    for part in ast.walk(added := ast.parse(code)):
        ast.copy_location(part, place)
    return added.body


def _is_valid(code: str) -> bool:
    with suppress(SyntaxError):
        return bool(ast.parse(code))
    return False
