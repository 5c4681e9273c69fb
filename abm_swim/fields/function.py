"""Fields made from a plain function."""

import functools
from collections.abc import Callable
from typing import Any, Final, override

from abm_swim.engine.attribute import Attribute
from abm_swim.engine.lanes import make_attribute_reader
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field, Flow
from abm_swim.support.usercode import get_signature


class FunctionField(Field):
    """A scalar field from `function(position, time, ...)`.

    Args:
        function: A plain function, which is compiled with the model.
        **parameters: Its further arguments. They become attributes, and changing one does not
            compile anything again.

    Raises:
        InputError: If the arguments do not match `function`, or a parameter's name is reserved.
    """

    function: Final[Callable[..., Any]]  # type: ignore[misc]
    _arguments: Final[Callable[[Any], tuple[float, ...]]]  # type: ignore[misc]

    def __init__(self, function: Callable[..., Any], **parameters: float) -> None:
        try:
            bound = get_signature(function).bind("position", "time", **parameters)
        except TypeError as error:
            raise InputError(
                f"A field's function takes (position, time) and then its parameters: {error}."
            ) from None
        bound.apply_defaults()
        if bound.kwargs:
            raise InputError(
                f"The parameter {next(iter(bound.kwargs))!r} of a field's function is "
                "keyword-only, but is passed by position. List it before any `*` or `**`."
            )
        parameters = dict(list(bound.arguments.items())[2:])
        if reserved := [name for name in parameters if hasattr(self, name)]:
            raise InputError(f"{reserved[0]!r} is an attribute of every field. Rename it.")
        self.__class__ = _get_parameterized_class(type(self), tuple(parameters))
        super().__init__(
            function=function, _arguments=make_attribute_reader(tuple(parameters)), **parameters
        )

    def __reduce__(self) -> tuple[object, ...]:
        return _create_parameterized, vars(type(self))["_generated_from"], self.__getstate__()

    @override
    def value(self, position: Vec, time: float) -> Any:
        return self.function(position, time, *self._arguments(self))


class FunctionFlow(Flow, FunctionField):
    """A flow from `function(position, time, ...)`, which returns (u, v), (u, v, w) or a `Vec`."""

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return Vec(*FunctionField.value(self, position, time))


@functools.cache
def _get_parameterized_class(cls: type, names: tuple[str, ...]) -> type:
    """Return a subclass of `cls` that declares each of `names` as a float attribute."""
    attributes = {name: Attribute() for name in names}
    metadata = {"__annotations__": dict.fromkeys(names, float), "__module__": cls.__module__}
    return type(cls.__name__, (cls,), attributes | metadata | {"_generated_from": (cls, names)})


def _create_parameterized(cls: type, names: tuple[str, ...]) -> object:
    return object.__new__(_get_parameterized_class(cls, names))
