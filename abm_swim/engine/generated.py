"""Functions that are generated from source text, and that pickle as the call that made them."""

import functools
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, NamedTuple


class _Recipe(NamedTuple):
    """Unpickles as `factory(*args)`."""

    factory: Callable[..., object]
    args: tuple[object, ...]

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return self.factory, self.args


def function_factory[**P](factory: Callable[P, Any]) -> Callable[P, Any]:
    """Decorate a generator of functions, so that equal arguments give the same function."""

    @functools.cache
    @functools.wraps(factory)
    def generate(*args: Any) -> FunctionType:
        function = factory(*args)  # type: ignore[call-arg]
        function.recipe = _Recipe(generate, args)
        return function

    return generate  # type: ignore[return-value]


def define_function(source: str, scope: Mapping[str, object]) -> FunctionType:
    """Execute the `def` statement `source` with the globals `scope`, and return its function."""
    definitions: dict[str, FunctionType] = {}
    exec(source, dict(scope), definitions)
    return definitions.popitem()[1]


def make_picklable(value: object) -> object:
    """Return `value`, or for a generated function an object that unpickles as that function."""
    return getattr(value, "recipe", value) if isinstance(value, FunctionType) else value
