"""Parsing and converting units of length, time and speed."""

import functools
import math
import re
from typing import TYPE_CHECKING, Literal

from abm_swim.errors import InputError

if TYPE_CHECKING:
    import pint

type Dimension = Literal["length", "time"]

_NO_UNIT = ("", "-", "1", "au", "a.u.", "none", "dimensionless")
# Pixels and frames bypass pint, which defines "px" as 1/96 inch.
_IMAGE_UNITS = {
    "length": dict.fromkeys(("px", "pix", "pixel", "pixels"), "pixel"),
    "time": dict.fromkeys(("frame", "frames", "dt"), "frame"),
}
_DECIMAL = r"\d*\.?\d+(?:e[-+]?\d+)?"
_QUANTITY = re.compile(rf"({_DECIMAL})(?:/({_DECIMAL}))?\s*([^\W\d]*)(?: ?/ ?(?:px|pix|pixel))?")


@functools.cache
def _get_registry() -> pint.UnitRegistry:
    import pint

    return pint.UnitRegistry()


def parse_unit(text: str, dimension: Dimension, owner: str) -> str:
    """Normalize a unit. `owner` is the variable or option that an error message names.

    Returns:
        The usual symbol, or "" for no unit.

    Raises:
        InputError: `text` is not a unit of `dimension`.
    """
    # Headers come in any letter case, and the µ of Windows-1252 is not valid UTF-8.
    word = re.sub("[\ufffdµμ]", "u", text.strip().lower())
    word = re.sub("^microns?$", "um", word)  # pint's symbol for the micron is a bare µ
    if word in _NO_UNIT:
        return ""
    if word in _IMAGE_UNITS[dimension]:
        return _IMAGE_UNITS[dimension][word]
    registry = _get_registry()
    if word.isalpha() and word in registry and registry.Quantity(1, word).check(f"[{dimension}]"):
        return f"{registry.Unit(word):~}".replace("μ", "µ")
    example = "mm or pixel" if dimension == "length" else "s or frame"
    raise InputError(
        f"{text!r}, in the unit of {owner}, is not a {dimension}. Use one like {example}."
    )


def parse_speed_unit(text: str, owner: str) -> tuple[str, str]:
    """Return the length and time units in `m/s` or `m s-1`. A bare length is one per frame."""
    match = re.fullmatch(r"(.+?)(?:/|[ _]per[ _]|_)(.+)", text.strip(), re.IGNORECASE)
    match = match or re.fullmatch(r"(.+?)[ .*·]+(\w+?) ?(?:(?:\^|\*\*)? ?-1|⁻¹)", text.strip())
    length = parse_unit(match[1] if match else text, "length", owner)
    return length, parse_unit(match[2], "time", owner) if match else "frame" if length else ""


def get_conversion_factor(
    source: str, target: str, owner: str, advice: str = "Give them one unit."
) -> float:
    """Convert between two normalized units. `owner` and `advice` go into the error message.

    Returns:
        The number of `target` units in one `source` unit.

    Raises:
        InputError: The units differ, and one is missing, a pixel or a frame.
    """
    if source == target:
        return 1.0
    if {source, target} & {"", "pixel", "frame"}:
        raise InputError(
            f"{owner}: cannot convert {source or 'no unit'} to {target or 'no unit'}. {advice}"
        )
    return float(f"{_get_registry().Quantity(1.0, source).m_as(target):.15g}")


def parse_quantity(
    value: object, dimension: Dimension, option: str, allow_no_unit: bool = False
) -> tuple[float, str]:
    """Parse the value of `option`, such as "0.02 mm" or "1/30 s".

    Returns:
        The magnitude and the normalized unit.

    Raises:
        InputError: `value` is not a positive quantity of `dimension`.
    """
    match = _QUANTITY.fullmatch(str(value).strip())
    magnitude = float(match[1]) / (float(match[2] or 1) or math.nan) if match else math.nan
    if not match or not 0 < magnitude < math.inf or not (match[3] or allow_no_unit):
        example = "0.02 mm" if dimension == "length" else "2 ms"
        raise InputError(f"{option}={value!r} must be a positive {dimension}, such as {example!r}.")
    return magnitude, parse_unit(match[3], dimension, option)


def choose_unit[T](stated: list[T], given: T, option: str, no_unit: T) -> T:
    """Choose between the units that a file states and the unit `given` for `option`.

    Returns:
        The first of `stated` that is not `no_unit`, or else `given`.

    Raises:
        InputError: The option contradicts the file.
    """
    unit = next((each for each in stated if each != no_unit), given)
    if given not in (no_unit, unit):
        raise InputError(f"the file states another unit than {option}. Leave {option} out.")
    return unit


def calibrate_lengths(
    units: dict[str, str], length_unit: str, scale: tuple[float, str] | None
) -> tuple[dict[str, float], str]:
    """Bring the axes of a file to one length unit.

    Args:
        units: The unit that the file states for each axis.
        length_unit: The unit where the file states none.
        scale: The magnitude and unit of one pixel.

    Returns:
        The factor for each axis, and the resulting unit.

    Raises:
        InputError: `scale` is given for positions that are not in pixels.
    """
    stated = {axis: parse_unit(text, "length", axis) for axis, text in units.items()}
    given = parse_unit(length_unit, "length", "length_unit")
    unit = choose_unit(list(stated.values()), given, "length_unit", "")
    if scale and unit not in ("", "pixel"):
        raise InputError(
            f"scale is for positions in pixels, but these are in {unit}. Leave it out."
        )
    magnitude, result_unit = scale or (1.0, unit)
    factors = {
        axis: magnitude * get_conversion_factor(axis_unit or unit, unit, f"{axis} and x")
        for axis, axis_unit in stated.items()
    }
    return factors, result_unit
