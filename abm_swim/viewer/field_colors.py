"""The colors and the color scale of a field's image."""

import math

import numpy as np
from matplotlib import colors, ticker

from abm_swim.plots.fields import AMOUNT, VORTICITY, choose_scalar_norm
from abm_swim.viewer.messages import Message

UPPER_PERCENTILE = 99.7  # higher values saturate, so that a narrow peak does not hide the rest
NORM_NAMES = {
    colors.Normalize: "linear",
    colors.LogNorm: "logarithmic",
    colors.PowerNorm: "square root",
}


class FieldColorScale:
    """Colors successive images of a field. Its range only widens, so colors do not flicker."""

    def __init__(self) -> None:
        self._low, self._high = math.inf, -math.inf

    def _widen_range(self, values: np.ndarray) -> float:
        """Include `values` in the range, and return their median."""
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, median, high = np.percentile(finite, [0, 50, UPPER_PERCENTILE])
        self._low, self._high = min(low, self._low), max(high or finite.max(), self._high)
        return float(median)

    def colorize_signed(self, values: np.ndarray, title: str) -> tuple[Message, np.ndarray]:
        """Return a scale that is symmetric about 0, and the RGBA pixels of `values`."""
        self._widen_range(np.abs(values))
        limit = self._high or 1
        return _apply_colormap(values, title, colors.Normalize(-limit, limit), VORTICITY)

    def colorize_scalar(self, values: np.ndarray, title: str) -> tuple[Message, np.ndarray]:
        """Return a linear or logarithmic scale, and the RGBA pixels of `values`."""
        median, low = self._widen_range(values), self._low
        high = self._high if self._high > low else low + (abs(low) or 1)
        return _apply_colormap(values, title, choose_scalar_norm(low, median, high), AMOUNT)

    def colorize_chemical(self, values: np.ndarray, title: str) -> tuple[Message, np.ndarray]:
        """Return a scale from 0 to a round number, and the RGBA pixels of `values`."""
        self._widen_range(values)
        high = ticker.MaxNLocator(2, steps=[1, 2, 5, 10]).tick_values(0, self._high or 1)[-1]
        # Cells cover the peaks of their secretion, and a linear scale would show little else.
        return _apply_colormap(values, title, colors.PowerNorm(0.5, 0, high), AMOUNT)


def _apply_colormap(
    values: np.ndarray, title: str, norm: colors.Normalize, colormap: colors.Colormap
) -> tuple[Message, np.ndarray]:
    colormap = colormap.with_extremes(bad="0.6")
    scale: Message = {
        "title": f"{title}, {NORM_NAMES[type(norm)]}",
        "ticks": [float(norm.inverse(fraction)) for fraction in (0.0, 0.5, 1.0)],
        "colors": [colors.to_hex(color) for color in colormap(np.linspace(0, 1, 9))],
    }
    return scale, colormap(norm(np.ma.masked_invalid(values)), bytes=True)
