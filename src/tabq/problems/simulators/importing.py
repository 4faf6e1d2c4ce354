"""Running a user's Python file or notebook as an import would.

It may import what lies beside it, or in the working folder. Python keeps one module for each name,
so where another project is in the way, this project's modules are imported under a package of their
own. That is written into their code, so it holds in lazy imports and in workers.
"""

import ast
import contextlib
import importlib.util
import json
import linecache
import os
import re
import sys
from collections.abc import Callable, Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from urllib.parse import quote, unquote

from tabq.errors import TabqError
from tabq.files import read_bytes
from tabq.problems.simulators.source import failure, is_library

_MODULE = "tabq_problem_file"  # no import finds it, so workers are sent its functions whole
_PACKAGE = "tabq:"  # and then a project's folders
_MAGIC = re.compile(r"^([ \t]*)(%+[a-z]+|![a-z]+)\b.*$", re.MULTILINE)
_LENT = 2 * os.sep  # ends each entry that tabq adds to sys.path, so that workers know them too


def run_file(path: Path) -> ModuleType:
    if _MODULE in sys.modules:
        raise TabqError(f'Put the call of tabq under `if __name__ == "__main__":` in {path}.')
    filename = str(path.resolve())
    folders = list(dict.fromkeys([str(path.resolve().parent), str(Path.cwd())]))
    sys.path += [folder + _LENT for folder in folders if not {folder, folder + _LENT} & {*sys.path}]
    read_bytes(path, 1)  # for the usual message, if it cannot be read
    loader = _Loader(_MODULE, filename, folders)
    spec = importlib.util.spec_from_file_location(_MODULE, filename, loader=loader)
    assert spec
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)  # for dataclasses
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


def cells_of(path: Path) -> list[str]:
    """A file's code, or that of each cell of a notebook, without IPython's own lines."""
    text = importlib.util.decode_source(path.read_bytes())
    if path.suffix.lower() != ".ipynb":
        return [text]
    try:
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        return [without_magics("".join(cell["source"])) for cell in cells]
    except (ValueError, LookupError, TypeError):
        raise TabqError("It is not a notebook.") from None


def without_magics(cell: str) -> str:
    try:
        ast.parse(cell)
    except SyntaxError:
        return _MAGIC.sub(r"\1pass", cell)
    return cell


def own_import_module(prefix: str, names: Collection[str]) -> Callable[..., ModuleType]:
    """What stands for `importlib.import_module` in the code of a project that is kept apart."""

    def import_module(name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package)
        is_own = name.partition(".")[0] in names
        return importlib.import_module(f"{prefix}.{name}" if is_own else name)

    return import_module


def _search_path(folders: Sequence[str]) -> list[str]:
    """Where a project would look if no other had been loaded."""
    return [*folders, *(entry for entry in sys.path if not str(entry).endswith(_LENT))]


def _names_apart(folders: Sequence[str]) -> set[str]:
    """The modules that a project must import under its own package."""
    lent = [entry.removesuffix(_LENT) for entry in map(str, sys.path) if entry.endswith(_LENT)]
    homes: dict[str, str] = {}  # the folder of each module that the project should get
    wrong = set()  # those for which a plain import would give another project's
    for name in {file.stem for folder in {*folders, *lent} for file in Path(folder).glob("[!.]*")}:
        if not name.isidentifier() or name.startswith("__"):
            continue
        with contextlib.suppress(ValueError):  # a module that was made by hand has the name
            if not (plain := importlib.util.find_spec(name)) or is_library(_location(plain)):
                continue
            if own := PathFinder.find_spec(name, _search_path(folders)):
                homes[name] = str(Path(_location(own)).parent)
            if not own or Path(_location(own)).resolve() != Path(_location(plain)).resolve():
                wrong.add(name)
    # Any of its modules may import a wrong one. But the caller may have set values in those that
    # it can import too, so they stay shared unless a name of the project's own has been taken.
    apart = set(folders) if wrong & homes.keys() else set(folders) & set(lent)
    return wrong and wrong | {name for name, home in homes.items() if home in apart}


def _location(spec: ModuleSpec) -> str:
    file = str(spec.origin) if spec.has_location else "<frozen>"
    return next(iter(spec.submodule_search_locations or ()), file)


class _Loader(SourceFileLoader, ast.NodeTransformer):  # type: ignore[misc]
    """It keeps no bytecode, which would miss an edit made within the second."""

    def __init__(self, name: str, path: str, folders: Sequence[str]) -> None:
        super().__init__(name, path)
        self.package = _PACKAGE + quote(os.pathsep.join(folders)).replace(".", "%2E")
        self.names = _names_apart(folders)
        self.importers = {"importlib.import_module"}  # as the code spells it

    def get_code(self, fullname: str) -> CodeType:
        text = "\n".join(cells_of(Path(self.path)))
        # Messages quote these lines, which are not the file's own in a notebook.
        linecache.cache[self.path] = (len(text), None, text.splitlines(True), self.path)
        tree = ast.parse(text, self.path)
        tree = ast.fix_missing_locations(self.visit(tree)) if self.names else tree
        return compile(tree, self.path, "exec", dont_inherit=True)

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and ast.unparse(node) in self.importers:
            call = f"own_import_module({self.package!r}, {self.names!r})"
            text = "\n" * (node.lineno - 1) + f"__import__({__name__!r}, fromlist='_').{call}"
            return ast.parse(text, mode="eval").body
        return self.generic_visit(node)

    visit_Attribute = visit_Name

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.module == "importlib":
            self.importers |= {a.asname or a.name for a in node.names if a.name == "import_module"}
        if not node.level and str(node.module).partition(".")[0] in self.names:
            node.module = f"{self.package}.{node.module}"
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for alias in node.names:
            if alias.name == "importlib" and alias.asname:
                self.importers.add(f"{alias.asname}.import_module")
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
        prefix, _, plain = name.partition(".")
        folders = unquote(prefix.removeprefix(_PACKAGE)).split(os.pathsep)
        if path is None:
            package = ModuleSpec(name, None)
            package.submodule_search_locations = folders
            return package
        if not (
            spec := PathFinder.find_spec(name, path if "." in plain else _search_path(folders))
        ):
            raise ModuleNotFoundError(f"No module named {plain!r}", name=name)
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, folders)
        return spec


sys.meta_path.insert(0, _Finder)
