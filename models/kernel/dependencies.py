"""The functions and constants that a model's code refers to."""

import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

_LIBRARIES = ("numpy", "scipy", "numba", "pandas")


def _list_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_code_objects(constant)


def _list_names(function: FunctionType) -> list[str]:
    return [name for code in _list_code_objects(function.__code__) for name in code.co_names]


def _list_attributes(module: ModuleType, names: list[str], visited: set[str]) -> Iterator[Any]:
    """Yield the members of ``module`` with one of ``names``, and those of its submodules."""
    if module.__name__ not in visited:
        visited.add(module.__name__)
        yield from _expand_modules(_look_up(vars(module), names), names, visited)


def _look_up(namespace: dict[str, Any], names: list[str]) -> list[Any]:
    return [namespace[name] for name in names if name in namespace]


def _expand_modules(values: Iterable[Any], names: list[str], visited: set[str]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, ModuleType):
            yield value.__name__
            yield from _list_attributes(value, names, visited)
        else:
            yield value


def _list_references(function: FunctionType) -> list[Any]:
    """Return the defaults, closure variables, globals and module members that it may read."""
    names = _list_names(function)
    values = [function.__defaults__, function.__kwdefaults__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    return list(_expand_modules(values + _look_up(function.__globals__, names), names, set()))


def _get_python_function(value: Any) -> FunctionType | None:
    function = getattr(value, "py_func", value)
    if not isinstance(function, FunctionType):
        return None
    return None if (function.__module__ or "").partition(".")[0] in _LIBRARIES else function


def find_dependencies(roots: Iterable[Callable[..., Any]]) -> list[Any]:
    """Return ``roots``, and all that they refer to outside the numerical libraries' code."""
    dependencies = list(roots)
    visited = set()
    for value in dependencies:
        if (function := _get_python_function(value)) and function not in visited:
            visited.add(function)
            dependencies.extend(_list_references(function))
    return dependencies


def find_python_functions(roots: Iterable[Callable[..., Any]]) -> list[FunctionType]:
    """Return the plain Python functions among the dependencies of ``roots``."""
    dependencies = find_dependencies(roots)
    return list(dict.fromkeys(filter(None, map(_get_python_function, dependencies))))


def _serialize_code(code: CodeType) -> bytes:
    constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
    return code.co_code + repr((code.co_names, code.co_varnames, constants)).encode()


def _serialize_dependency(value: Any) -> bytes:
    if function := _get_python_function(value):
        codes = map(_serialize_code, _list_code_objects(function.__code__))
        return f"{function.__module__}".encode() + b"".join(codes)
    try:
        return pickle.dumps(value)
    except pickle.PicklingError, TypeError, AttributeError:
        return repr(value).encode()


def hash_dependencies(roots: Iterable[Callable[..., Any]], context: object) -> str:
    """Return a digest of ``context`` and of all that numba would compile into ``roots``."""
    digest = hashlib.sha256(repr(context).encode())
    for value in find_dependencies(roots):
        digest.update(_serialize_dependency(value))
    return digest.hexdigest()[:24]


class FunctionCopier:
    """Copies functions, with the functions that they call, and passes each copy to ``register``.

    numba compiles a function object once, with the values that its globals had then. Only a copy
    sees a constant or a helper that was redefined since, as in a notebook.
    """

    def __init__(self, register: Callable[[FunctionType], object]) -> None:
        self._register = register
        self._copies: dict[FunctionType, FunctionType] = {}

    def copy_value(self, function: Callable[..., Any]) -> Any:
        """Return a copy of a plain or jitted function; any other callable as it is."""
        return self._copy_member(function, [], ())

    def _copy_function(self, function: FunctionType) -> FunctionType:
        if function not in self._copies:
            cells = tuple(CellType() for _ in function.__closure__ or ())
            namespace = dict(function.__globals__)
            copy = FunctionType(function.__code__, namespace, None, function.__defaults__, cells)
            self._copies[function] = copy
            names = _list_names(function)
            self._replace_members(namespace, names, ())
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self._copy_member(original.cell_contents, names, ())
            self._register(copy)
        return self._copies[function]

    def _replace_members(
        self, namespace: dict[str, Any], names: list[str], parents: tuple[ModuleType, ...]
    ) -> None:
        for name in namespace.keys() & names:
            namespace[name] = self._copy_member(namespace[name], names, parents)

    def _copy_member(self, value: Any, names: list[str], parents: tuple[ModuleType, ...]) -> Any:
        if function := _get_python_function(value):
            return self._copy_function(function)
        if not isinstance(value, ModuleType) or value in parents:
            return value
        if not any(map(_get_python_function, _list_attributes(value, names, set()))):
            return value
        copy = ModuleType(value.__name__)
        vars(copy).update(vars(value))
        self._replace_members(vars(copy), names, (*parents, value))
        return copy
