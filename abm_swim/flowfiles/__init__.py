"""Reading measured and simulated fields into one canonical xarray form."""

from abm_swim.flowfiles.messages import command_line_names
from abm_swim.flowfiles.read import read_flow, read_scalar

__all__ = ["command_line_names", "read_flow", "read_scalar"]
