"""The types of the messages between the page and Python. `frontend/messages.d.ts` mirrors them."""

import numpy as np
import pydantic

type Message = dict[str, object]  # sent as JSON
type Arrays = dict[str, np.ndarray]  # sent as binary buffers


class Request(pydantic.BaseModel):
    """Commands to execute, and the settings of the next frame.

    Attributes:
        commands: Each has the name of a command under "command", and its arguments.
        setup_version: The version of the setup that the page has.
        membership: The token of the swimmer ids that the page has.
        elapsed_seconds: The wall time to play; 0 while paused.
        speed: The factor on the playback rate.
        include_details: Whether to send the curves, the result and the Q-table.
        layer: The name of the field to draw.
        box: The region in which to draw it: left, right, bottom, top.
        color_by: The quantity by which swimmers are colored.
    """

    commands: list[dict[str, pydantic.JsonValue]] = []
    setup_version: int | None = None
    membership: str | None = None
    elapsed_seconds: float = 0.0
    speed: float = 1.0
    include_details: bool = False
    layer: str = ""
    box: tuple[float, float, float, float] | None = None
    color_by: str = "group"
