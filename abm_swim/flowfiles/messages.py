"""Rewriting the readers' error messages in terms of command-line options."""

import contextlib
import re
from collections.abc import Iterator

from abm_swim.errors import InputError

_NAMES = (
    "length_unit|time_unit|velocity_unit|frame_interval|interval|scale|y_axis|max_gap|smoothing|"
    "grid_step"
)
# A name does not match within a path, or where it is quoted from the file.
_OPTION = re.compile(rf"(?<![^ ])(?:({_NAMES})(?=[=,]|\.?( |$))|(units|variables|edges)(?==))=?")


def _format_variables(match: re.Match[str]) -> str:
    pairs = re.sub(r"'(\w+)': (?:None|'(\w+)'|('[^']*'|NAME))(, )?", r"\1=\2\3,", match[1])
    return f"--variables {pairs.rstrip(',')}"


def _format_option(match: re.Match[str]) -> str:
    return "--" + match[0].replace("_", "-").replace("=", " ")


@contextlib.contextmanager
def command_line_names() -> Iterator[None]:
    """Rewrite errors raised in the block: `variables={'u': NAME}` becomes `--variables u=NAME`.

    Raises:
        InputError: The block raised one.
    """
    try:
        yield
    except InputError as error:
        message = re.sub(r"variables=\{(.*?)\}", _format_variables, str(error))
        raise InputError(_OPTION.sub(_format_option, message).replace(" .", ".")) from None
