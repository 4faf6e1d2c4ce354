"""Running a user's Python file or notebook as an import would.

It may import what lies beside it, or in the working folder. Python keeps one module for each name,
so where another project has taken one of those names, this project's modules are imported under a
package of their own. That is written into their code, so it holds in lazy imports and in workers.
"""

import ast
import contextlib
import json
import linecache
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from urllib.parse import quote, unquote

from tabq.errors import TabqError
from tabq.files import read_bytes
from tabq.problems.simulators.source import failure, is_library

_MODULE = "tabq_problem_file"  # no import finds it, so workers are sent its functions whole
_PACKAGE = "tabq:"  # and then a project's folders
_MAGIC = re.compile(r"^([ \t]*)(%+[a-z]+|![a-z]+)\b.*$", re.MULTILINE)
_added: set[str] = set()  # to sys.path


def run_file(path: Path) -> ModuleType:
    if _MODULE in sys.modules:
        raise TabqError(f'Put the call of tabq under `if __name__ == "__main__":` in {path}.')
    filename = str(path.resolve())
    folders = list(dict.fromkeys([str(path.resolve().parent), str(Path.cwd())]))
    _added.update(new := [folder for folder in folders if folder not in sys.path])
    sys.path += new
    read_bytes(path, 1)  # for the usual message, if it cannot be read
    loader = _Loader(_MODULE, filename, folders if any(_own_names(folders).values()) else [])
    spec = spec_from_file_location(_MODULE, filename, loader=loader)
    assert spec
    module = sys.modules[_MODULE] = module_from_spec(spec)  # dataclasses look for it there
    arguments, sys.argv = sys.argv, [filename]
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output may be JSON
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise failure(str(path), error) from error
    finally:
        sys.argv = arguments
        del sys.modules[_MODULE]
    return module


def python_text(path: Path) -> str:
    """A file's code, or that of a notebook's cells, without IPython's own lines."""
    text = decode_source(path.read_bytes())
    if path.suffix.lower() != ".ipynb":
        return text
    try:
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        return "\n".join(without_magics("".join(cell["source"])) for cell in cells)
    except (ValueError, LookupError, TypeError):
        raise TabqError("It is not a notebook.") from None


def without_magics(cell: str) -> str:
    try:
        ast.parse(cell)
    except SyntaxError:
        return _MAGIC.sub(r"\1pass", cell)
    return cell


def _own_names(folders: Sequence[str]) -> dict[str, bool]:
    """The modules in some folders, and for each whether a plain import would give another."""
    names = {}
    for entry in (entry for folder in folders for entry in Path(folder).glob("[!.]*")):
        if entry.suffix not in (".py", "") or entry.stem.startswith("__"):
            continue
        with contextlib.suppress(ValueError):  # a module that was made by hand has the name
            own, plain = PathFinder.find_spec(entry.stem, folders), find_spec(entry.stem)
            if own is None or is_library(found := _location(plain or own)):
                continue
            # As in Python, a folder with no __init__.py gives way to a real package.
            if own.origin or not (plain and plain.origin) or str(Path(found).parent) in _added:
                names[entry.stem] = Path(found).resolve() != Path(_location(own)).resolve()
    return names


def _location(spec: ModuleSpec) -> str:
    file = str(spec.origin) if spec.has_location else "<frozen>"
    return next(iter(spec.submodule_search_locations or ()), file)


class _Loader(SourceFileLoader, ast.NodeTransformer):  # type: ignore[misc]
    """It keeps no bytecode, which would miss an edit made within the second."""

    def __init__(self, name: str, path: str, folders: Sequence[str]) -> None:
        super().__init__(name, path)
        self.package = _PACKAGE + quote(os.pathsep.join(folders)).replace(".", "%2E")
        self.names = _own_names(folders)

    def get_code(self, fullname: str) -> CodeType:
        text = python_text(Path(self.path))
        # Messages quote these lines, which are not the file's own in a notebook.
        linecache.cache[self.path] = (len(text), None, text.splitlines(True), self.path)
        tree = ast.parse(text, self.path)
        tree = ast.fix_missing_locations(self.visit(tree)) if self.names else tree
        return compile(tree, self.path, "exec", dont_inherit=True)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if not node.level and str(node.module).partition(".")[0] in self.names:
            node.module = f"{self.package}.{node.module}"
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for alias in node.names:
            if (top := alias.name.partition(".")[0]) in self.names:
                alias.name = f"{self.package}.{alias.name}"
                if alias.asname is None:  # `import a.b` binds a
                    lines.append(ast.Import([ast.alias(alias.name, top)]))
                    alias = ast.alias(f"{self.package}.{top}", top)
            lines.append(ast.Import([alias]))
        return [ast.copy_location(line, node) for line in lines]


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE):
            return None
        folders = unquote(name.partition(".")[0].removeprefix(_PACKAGE)).split(os.pathsep)
        if path is None:
            package = ModuleSpec(name, None)
            package.submodule_search_locations = folders
            return package
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, folders)
        return spec


sys.meta_path.insert(0, _Finder)
