"""The live viewer. The page requests one frame at a time, and Python computes it on demand."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from abm_swim.viewer.widget import Viewer as Viewer

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"widget": ["Viewer"]})
