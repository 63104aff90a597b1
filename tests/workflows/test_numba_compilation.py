"""Compiled functions give the same results whatever the state of numba's cache."""

import ast
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from numba.extending import is_jitted

ROOT = Path(__file__).parents[2]


def find_compiled_calls():
    """Yield each pair of a compiled function and a compiled function that it references."""
    for package_name in ("models", "pipeline", "simulate"):
        for path in (ROOT / package_name).rglob("*.py"):
            if re.search("njit|compile_cached", path.read_text()):
                name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
                for caller in filter(is_jitted, vars(import_module(f"putamen.{name}")).values()):
                    referenced = map(
                        caller.py_func.__globals__.get, caller.py_func.__code__.co_names
                    )
                    yield from ((caller, callee) for callee in filter(is_jitted, referenced))


@pytest.mark.parametrize("option", ["fastmath", "error_model"])
@pytest.mark.slow
def test_compiled_callees_do_not_inherit_rounding_options(option):
    """A function that leaves an option unset takes its first caller's, and is cached that way."""
    pairs = list(find_compiled_calls())
    inheriting = {
        callee.__name__
        for caller, callee in pairs
        if option in caller.targetoptions
        and option not in callee.targetoptions
        and callee.targetoptions.get("inline") != "always"
    }
    assert len(pairs) > 20
    assert inheriting == set()


def find_names_from_other_modules(tree):
    """The names that a module's ``njit`` functions use and that it imports from putamen."""
    imported = {
        alias.asname or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("putamen.")
        for alias in node.names
        if node.module.rpartition(".")[2] != "arrays"
    }
    used = {
        node.id
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef)
        and any("njit" in ast.unparse(decorator) for decorator in function.decorator_list)
        for statement in function.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Name)
    }
    return imported & used


def test_kernels_that_use_other_modules_are_cached_with_compile_cached():
    paths = [
        path for name in ("models", "pipeline", "simulate") for path in ROOT.glob(f"{name}/**/*.py")
    ]
    names = {
        path: find_names_from_other_modules(ast.parse(text))
        for path in paths
        if "njit(cache=True" in (text := path.read_text())
    }
    assert {path: used for path, used in names.items() if used} == {}


KERNEL = """
from putamen.edited.constants import VALUE
from putamen.models.compilation import compile_cached

@compile_cached()
def get_value():
    return VALUE

print(get_value(), len(get_value.stats.cache_hits))
"""


@pytest.mark.slow
def test_compile_cached_reuses_its_cache_until_an_imported_module_changes(tmp_path):
    package = tmp_path / "putamen" / "edited"
    package.mkdir(parents=True)
    (package / "kernel.py").write_text(KERNEL)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    outputs = []
    for value in (1, 1, 2):
        (package / "constants.py").write_text(f"VALUE = {value}")
        command = [sys.executable, "-c", "import putamen.edited.kernel"]
        outputs.append(subprocess.check_output(command, cwd=tmp_path, env=environment, text=True))
    assert outputs == ["1 0\n", "1 1\n", "2 0\n"]
