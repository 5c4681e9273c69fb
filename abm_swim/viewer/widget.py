"""The viewer as a widget, for both Jupyter and Solara."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import anywidget
import traitlets

from abm_swim.phases.base import Phase
from abm_swim.simulation.model import SwimModel
from abm_swim.viewer.session import Session

FRONTEND_DIRECTORY = Path(__file__).with_name("frontend")
MODULE_SOURCES = {path.name: path.read_text("utf-8") for path in FRONTEND_DIRECTORY.glob("*.js")}


class Viewer(anywidget.AnyWidget):
    """Shows a scenario, by name or file, or a model of your own.

    Args:
        source: What to show. A model is not copied: playing and training change it.
        values: Initial values of a scenario's parameters.
        training: What "Train" runs on a model; by default, 50 episodes of 1,000 steps.
        local: With False, visitors cannot set text parameters, which may name files.
        whole_page: Fill the browser's window, and keep the settings in its URL.
    """

    # anywidget takes a single module. That one links the others in the browser.
    _esm = MODULE_SOURCES["loader.js"]
    _modules = traitlets.Dict(MODULE_SOURCES).tag(sync=True)
    _css = (FRONTEND_DIRECTORY / "style.css").read_text("utf-8")
    whole_page = traitlets.Bool(False).tag(sync=True)

    def __init__(
        self,
        source: SwimModel | str | Path,
        values: Mapping[str, object] | None = None,
        *,
        training: Phase | None = None,
        local: bool = True,
        whole_page: bool = False,
    ) -> None:
        self.session = Session(source, values or {}, training, local)
        super().__init__(whole_page=whole_page)
        self.on_msg(self._send_reply)

    @property
    def model(self) -> SwimModel | None:
        """The displayed model. A scenario's is replaced by a new parameter or a first training."""
        return self.session.controller.model if self.session.controller else None

    def _send_reply(
        self, widget: Viewer, request: Mapping[str, object], buffers: Sequence[memoryview]
    ) -> None:
        reply, arrays = self.session.process_request(request, [bytes(b) for b in buffers or ()])
        reply |= {"id": request.get("id"), "array_names": list(arrays)}
        self.send(reply, [array.tobytes() for array in arrays.values()])

    def close(self) -> None:
        """Stop any training, and remove the widget."""
        if session := getattr(self, "session", None):
            session.close()
        super().close()
