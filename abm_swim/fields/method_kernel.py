"""Calls of a function of one model-level part and plain arrays, compiled or in Python."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

import numpy as np

from abm_swim.engine.attribute import VersionTokens
from abm_swim.engine.lanes import Lanes
from abm_swim.engine.layout import Layout, get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.engine.store import Store
from abm_swim.support.garbage_collection import disable_gc

if TYPE_CHECKING:
    from abm_swim.compiler.kernel import Kernel


class KernelInputs(Part):
    """The model of a kernel whose only work is to call `function` with `part`."""

    _is_model_level = True
    function: Final[Callable[..., int]]  # type: ignore[misc]
    part: Part


class PlaceholderLane(Part):
    """The single lane of such a kernel, through which it reaches its model."""

    unused: float = 0.0


def _call_function(lanes: Lanes, args: tuple[object, ...]) -> int:
    inputs = lanes[0].model
    function = inputs.function
    return function(inputs.part, *args)


class MethodKernel:
    """Runs `function(part, *args)`, which returns a non-negative integer.

    The kernel does not depend on any class of swimmers, so all models share it. The types of
    `args` must be the same in every call.
    """

    def __init__(self, function: Callable[..., int]) -> None:
        self.function = function
        self._kernel: Kernel | None = None
        self._part: Part | None = None
        self._layout: Layout | None = None
        self._version: object = None

    def __reduce__(self) -> tuple[type[MethodKernel], tuple[Callable[..., int]]]:
        return MethodKernel, (self.function,)

    def __call__(self, part: Part, *args: object, compiled: bool) -> int:
        """Return the function's result. Code that cannot be compiled runs in Python."""
        if compiled and not (kernel := self._get_kernel(part, args)).failure:
            return kernel(self._store, self._packed, (args,))
        return self.function(part, *args)

    def _get_kernel(self, part: Part, args: tuple[object, ...]) -> Kernel:
        kernel = self._kernel
        is_unchanged = part is self._part and self._version is VersionTokens.values
        if kernel and is_unchanged and kernel.dependencies.is_current():
            return kernel
        inputs = object.__new__(KernelInputs)  # its constructor would replace the version token
        vars(inputs).update(function=self.function, part=part)
        layout = get_layout(inputs)
        if not (kernel and layout is self._layout and kernel.dependencies.is_current()):
            self._store = Store(PlaceholderLane(), lambda name: inputs)
            self._store.grow(1)
            with disable_gc():  # importing numba creates many long-lived objects
                from abm_swim.compiler.kernel import get_kernel

                kernel = get_kernel(_call_function, self._store.layout, layout, (args,))
        self._kernel, self._layout, self._part = kernel, layout, part
        self._packed: np.ndarray = pack_values(inputs, layout)
        self._version = VersionTokens.values
        return kernel
