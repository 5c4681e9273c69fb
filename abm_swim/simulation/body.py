"""The shape of a swimmer's body, and its response to contact with a wall."""

import warnings
from annotationlib import Format, get_annotations
from types import FunctionType
from typing import ClassVar

from abm_swim.engine.attribute import Attribute, param
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.support.usercode import PACKAGE_DIRECTORY, is_framework_function


class Body(Part):
    """The base class of `Swimmer` that declares `aspect_ratio` and `handle_contact`."""

    hooks: ClassVar[tuple[str, ...]] = ("handle_contact",)
    aspect_ratio: float = param(1.0, gt=0)

    def __init_subclass__(cls, **kwargs: object) -> None:
        is_redefined = "aspect_ratio" in vars(cls)
        super().__init_subclass__(**kwargs)
        if is_redefined and _has_own_aspect_ratio(cls):
            cls._get_shape_factor = _get_sphere_shape_factor  # type: ignore[method-assign, assignment]
            warnings.warn(
                f"{cls.__name__} defines aspect_ratio for its own use, so the framework does not "
                "add Jeffery's rotation. To add it, rename that attribute, and set "
                "`aspect_ratio = ...` without an annotation.",
                skip_file_prefixes=(str(PACKAGE_DIRECTORY), "<frozen"),
                stacklevel=2,
            )

    def handle_contact(self, normal: Vec) -> None:
        """Respond to a solid or a sliding edge. Called after each substep that touches one.

        Args:
            normal: The unit normal of the last surface touched, which points into the fluid.
        """

    def _call_handle_contact(self, normal: Vec) -> None:
        self.handle_contact(normal)

    def _get_shape_factor(self) -> float:
        """Return Bretherton's Λ = (r² − 1) / (r² + 1) for the aspect ratio r."""
        return 1 - 2 / (self.aspect_ratio * self.aspect_ratio + 1)


def _get_sphere_shape_factor(body: Body) -> float:
    return 0.0


def uses_aspect_ratio(cls: type[Body]) -> bool:
    """Return whether the framework takes `cls.aspect_ratio` as the shape of the body."""
    return cls._get_shape_factor is Body._get_shape_factor


def _has_own_aspect_ratio(cls: type[Body]) -> bool:
    """Return whether `cls` has its own meaning for the name, or computes its own rotation."""
    member = vars(cls)["aspect_ratio"]
    if not (isinstance(member, property) or getattr(member, "kind", "") in ("float", "int")):
        return True
    methods = {
        name: function
        for base in reversed(cls.__mro__)
        for name, value in vars(base).items()
        if isinstance(function := getattr(value, "fget", value), FunctionType)
        and not is_framework_function(function)
    }
    dependents = {"aspect_ratio"}
    for _ in methods:
        dependents |= {name for name, f in methods.items() if dependents & {*f.__code__.co_names}}
    is_annotated = isinstance(member, Attribute) and "aspect_ratio" in get_annotations(
        cls, format=Format.FORWARDREF
    )
    return len(dependents) > 1 if is_annotated else bool(dependents & {"turning", "move"})
