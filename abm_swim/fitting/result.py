"""The result of a fit."""

from dataclasses import dataclass, field
from typing import NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from abm_swim.plots.motility import draw_motility_statistics
from abm_swim.plots.style import COLOURS, figure

SIGNIFICANCE_LEVEL = 0.01


class FittedParameter(NamedTuple):
    """An estimate and its 95% interval.

    Attributes:
        value: The best value.
        low: The lower end of the interval.
        high: The upper end of the interval.
        is_determined: False if the tracks do not exclude an end of the search range, or if the
            parameter trades off against another for which that holds.
    """

    value: float
    low: float
    high: float
    is_determined: bool

    def __str__(self) -> str:
        interval = f"{self.low:.4g} to {self.high:.4g}"
        if self.is_determined:
            return f"{self.value:.4g} (95% interval {interval})"
        return f"not determined by these tracks within the search range (interval {interval})"


@dataclass(frozen=True)
class Fit:
    """The result of `sw.fit_parameters`. Print it for a summary.

    Attributes:
        parameters: The estimate of each fitted parameter.
        localization_noise: The standard deviation of the error in each measured coordinate.
        p_value: The fraction of bootstrap draws that differ from the data by more than the best
            model does. A small value means that the model does not explain the tracks.
        measured: The tracks that were fitted.
        simulated: Tracks of the best model, with the same gaps and with localization noise.
    """

    parameters: dict[str, FittedParameter]
    localization_noise: FittedParameter
    p_value: float
    measured: xr.Dataset = field(repr=False)
    simulated: xr.Dataset = field(repr=False)

    @property
    def values(self) -> dict[str, float]:
        """The best values, as keyword arguments for `create_agents`."""
        return {name: estimate.value for name, estimate in self.parameters.items()}

    def plot(self) -> Figure:
        """Draw the MSD, speeds and turning angles of the measured and the simulated tracks."""
        pooled = self.measured.drop_vars("group", errors="ignore")
        series = [("data", COLOURS[0], pooled), ("model", COLOURS[1], self.simulated)]
        result = figure(10.5, 3.4)
        draw_motility_statistics(result.subplots(1, 3), series)
        return result

    def __str__(self) -> str:
        estimates = self.parameters | {"localization_noise": self.localization_noise}
        lines = [f"{name}: {estimate}" for name, estimate in estimates.items()]
        if self.p_value < SIGNIFICANCE_LEVEL:
            verdict = "The model does not explain the tracks, so these are effective values"
        else:
            verdict = "The tracks do not rule out the model"
        return "\n".join([*lines, f"{verdict} (p = {self.p_value:.2g})."])
