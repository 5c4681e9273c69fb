"""Whether a population runs compiled, and the notice when it cannot."""

import logging
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.layout import Layout
from abm_swim.errors import PythonModeWarning
from abm_swim.simulation import step_kernel
from abm_swim.support.garbage_collection import disable_gc
from abm_swim.support.usercode import is_framework_module

if TYPE_CHECKING:
    from abm_swim.compiler.kernel import Kernel
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.swimmer import Swimmer

EMPTY_BUFFER = np.zeros((0, 0, 0))  # as an episode log or a trajectory buffer
STEP_ARGUMENTS = (0, True, EMPTY_BUFFER, EMPTY_BUFFER)  # fix the types of `step_kernel.run`

logger = logging.getLogger("abm_swim")


class Compilation:
    """Keeps the kernels of one swimmer class and layout up to date with the model.

    Attributes:
        overrides_step: Whether the class overrides `step`, which runs only in Python.
        fallback_reason: The cause of the latest notice, or "".
    """

    def __init__(self, model: SwimModel, cls: type[Swimmer], layout: Layout) -> None:
        self.model, self.cls, self.layout = model, cls, layout
        self.overrides_step = not is_framework_module(cls.step.__module__)
        self.fallback_reason = ""
        self._kernels: dict[Callable[..., int], tuple[Layout, Kernel]] = {}

    def get_kernel(
        self,
        function: Callable[..., int] = step_kernel.run,
        args: tuple[object, ...] = STEP_ARGUMENTS,
    ) -> Kernel | None:
        """Return a current kernel, and issue a notice the first time that there is none.

        Args:
            function: The entry point, which takes the lanes and then `args`.
            args: Example values, which fix the argument types at the first call.

        Returns:
            The kernel, or None if these swimmers run in Python.
        """
        if not self.model.compile:
            return None
        if self.overrides_step:
            code = self.cls.step.__code__
            self._warn(f"{code.co_filename}, line {code.co_firstlineno}: it overrides step()")
            return None
        model_layout, kernel = self._kernels.get(function, (None, None))
        if not (kernel and model_layout is self.model._layout and kernel.dependencies.is_current()):
            kernel = self._load_kernel(function, args)
            self._kernels[function] = self.model._layout, kernel
            if kernel.failure:
                self._warn(str(kernel.failure))
        return None if kernel.failure else kernel

    def _load_kernel(self, function: Callable[..., int], args: tuple[object, ...]) -> Kernel:
        def announce() -> None:
            logger.info("Compiling %s, which takes a few seconds", self.cls.__name__)

        with disable_gc():  # importing numba creates many long-lived objects
            from abm_swim.compiler.kernel import get_kernel

            return get_kernel(function, self.layout, self.model._layout, args, announce)

    def _warn(self, cause: str) -> None:
        self.fallback_reason = cause
        text = f"{self.cls.__name__} runs in Python, which is much slower. {cause}."
        if text not in self.model.notices:
            self.model.notices.append(text)
            warnings.warn(text, PythonModeWarning, stacklevel=2)
