"""Imports run down the tree, and each part stays clear of the libraries that are not its business."""

import ast
from graphlib import TopologicalSorter

import pytest

from tests.support import ROOT

# A part imports from itself and from later lines, but not from its own line.
ORDER = [
    "__main__",
    "cli",
    "__init__",
    "api enhancer bench",
    "web",
    "jobs",
    "sources sinks enhancement",
    "models",
    "media",
    "system",
    "settings",
    "schema",
    "configs errors text version",
]
LEVELS = {part: level for level, line in enumerate(ORDER) for part in line.split()}


def _modules():
    found = {}
    for prefix, folder in (("", "streamer"), ("models", "models"), ("configs", "configs")):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT / folder).with_suffix("").parts
            name = ".".join(filter(None, ["streamer", prefix, *parts]))
            found[name.removesuffix(".__init__")] = path
    return found


def _imports(path):
    """Wherever in the file they are made: our own modules, and the top names of libraries."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            children = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {child if child in MODULES else node.module for child in children}
    return {name if name in MODULES else name.partition(".")[0] for name in names}


MODULES = _modules()
IMPORTS = {name: _imports(path) for name, path in MODULES.items()}


def part(module):
    return [*module.split("."), "__init__"][1]


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def test_imports_run_down_the_tree():
    upward = [
        (module, imported)
        for module, imports in IMPORTS.items()
        for imported in imports & MODULES.keys()
        if part(imported) != part(module) and LEVELS[part(imported)] <= LEVELS[part(module)]
    ]
    assert upward == []


def test_there_is_no_cycle():
    TopologicalSorter(IMPORTS).prepare()


def test_few_modules_are_loose():
    assert len(list((ROOT / "streamer").glob("*.py"))) <= 8


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("sources", "torch"),
        ("sinks", "torch"),
        ("enhancement", "av"),
        ("enhancer", "av"),
        ("api", "streamer.models.training"),
        ("enhancer", "streamer.models.training"),
        ("models.storage", "streamer.models.training"),
    ],
)
def test_a_part_never_reaches(package, forbidden):
    waiting = {module for module in MODULES if within(module, f"streamer.{package}")}
    assert waiting
    reached = set()
    while waiting:
        reached |= waiting
        waiting = {name for module in waiting for name in IMPORTS.get(module, ())} - reached
    assert [name for name in reached if within(name, forbidden)] == []
