"""A scenario's parameters, with their descriptions, units and ranges."""

from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import pydantic

from abm_swim.support.limits import COMPARISONS, Bounds


def option(default: object, meaning: str, unit: str = "", **bounds: float) -> Any:
    """Declare a parameter of a scenario.

    Args:
        default: The value that is used if none is given.
        meaning: The description in the command's help and in the viewer.
        unit: The physical unit, for labels.
        **bounds: Any of `gt`, `ge`, `lt` and `le`.

    Returns:
        A Pydantic field, to assign to an annotated attribute of a `Parameters` subclass.
    """
    constraints: dict[str, Any] = bounds
    extra: dict[str, pydantic.JsonValue] = {"unit": unit}
    return pydantic.Field(default, description=meaning, json_schema_extra=extra, **constraints)


class Parameters(pydantic.BaseModel):
    """The base class of a scenario's parameters. Options, help and controls are made from them."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )
    seed: int = option(0, "Seed of all random numbers", ge=0)

    @classmethod
    def bounds(cls, name: str) -> dict[str, float]:
        """Return the bounds of the parameter `name`, under the keys gt, ge, lt and le."""
        return {
            key: getattr(constraint, key)
            for constraint in cls.model_fields[name].metadata
            for key in COMPARISONS
            if hasattr(constraint, key)
        }

    @classmethod
    def unit(cls, name: str) -> str:
        """Return the unit of the parameter `name`."""
        extra = cls.model_fields[name].json_schema_extra
        return str(extra.get("unit", "")) if isinstance(extra, dict) else ""

    @classmethod
    def choices(cls, name: str) -> tuple[object, ...]:
        """Return the values of the parameter `name` if it is a `Literal` or an optional one."""
        annotation = cls.model_fields[name].annotation
        types = [member for member in get_args(annotation) if member is not NoneType]
        if get_origin(annotation) is Union and len(types) == 1:
            (annotation,) = types
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @classmethod
    def allowed(cls, name: str) -> str:
        """Return the valid range of the parameter `name` as text."""
        if choices := cls.choices(name):
            return "one of " + ", ".join(map(str, choices))
        if cls.model_fields[name].annotation in (bool, bool | None):
            return "true or false"
        return f"{Bounds(**cls.bounds(name))} {cls.unit(name)}".strip()
