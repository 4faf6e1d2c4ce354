import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tabq

PACKAGE = Path(tabq.__file__).parent
LAYERS = [
    "settings",
    "problems",
    "exact",
    "learning",
    "evaluation",
    "games",
    "reports",
    "results",
    "training",
    "offline",
    "loading",
    "comparison",
    "checking",
    "laboratory",
    "cli",
]
MODULES = [
    path for path in sorted(PACKAGE.rglob("*.py")) if path.parent != PACKAGE or path.name[0] != "_"
]
# The public MDP.from_env and to_env, and opening a built-in game, import these when called.
ON_DEMAND = {
    "mdp.py": ("tabq.problems.gym_model", "tabq.problems.model_env"),
    "sources.py": ("tabq.games.built_in",),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module not in ON_DEMAND.get(path.name, ()):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", [None, *LAYERS])
def test_imports_point_up_the_list(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1] if layer else [])
    if layer == "learning":
        allowed.remove("exact")  # a learner never sees the answer
    own = [
        path
        for path in MODULES
        if (path.parent == PACKAGE if layer is None else PACKAGE / layer in path.parents)
    ]
    assert own
    for path in own:
        names = list(imports_of(path))
        used = {name[1] for name in names if name[0] == "tabq" and name[1:] and name[1] in LAYERS}
        assert used <= allowed, path
        assert "approximate" in path.parts or "torch" not in {name[0] for name in names}, path


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions, and those only for types, count too."""
    graph = {
        ("tabq", *path.relative_to(PACKAGE).with_suffix("").parts): {
            tuple(part) for name in imports_of(path) for part in (name, name[:-1])
        }
        for path in MODULES
    }
    assert ("tabq", "errors") in graph["tabq", "files"]
    TopologicalSorter(graph).prepare()  # a CycleError names the files


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_no_class_name_means_two_things():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in MODULES)
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_type_checkers_see_the_public_names_that_python_does():
    declared = {name[-1]: ".".join(name[:-1]) for name in imports_of(PACKAGE / "__init__.py")}
    own = {name: home for name, home in declared.items() if home.startswith("tabq.")}
    assert own == {name: getattr(tabq, name).__module__ for name in tabq.__all__}
