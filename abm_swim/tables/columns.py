"""Column labels, and the roles (x, u, track and so on) that they or the user give to columns."""

import re
from collections.abc import Mapping, Sequence

from abm_swim.errors import InputError, make_unknown_name_error

Choices = Mapping[str, str | int | None]  # role to label; None ignores the role

# Without brackets, only a suffix that starts like a unit is one: "u_std" and "u mean" are not u.
UNIT_START = (
    r"([kcmuµμn\ufffd]?m|microns?|px|pix|pixels?|[muµμ]?s|sec|seconds|min|frames?)([ _/]|$)"
)
_NAME_WITH_SUFFIX = re.compile(
    r"([xyztuvw]|v[xyz]|time|(?:pos|position)[ _]?[xyzt])[ _/,]+(?:in )?(.+)", re.IGNORECASE
)
POSITION_NAMES = "{a} {a}pos pos{a} {a}position position{a} {a}coordinate coordinate{a}"


def split_unit(label: str) -> tuple[str, str]:
    """Return the name and the unit in a label such as `x [mm]`, `u (m/s)`, `U m/s` or `x_mm`."""
    label = label.strip()
    if match := re.fullmatch(r"(.*?)[\[(]([^\[(]*)[\])]", label):
        return match[1].strip(" _"), match[2].strip()
    match = _NAME_WITH_SUFFIX.fullmatch(label)
    if match and re.match(UNIT_START, match[2].lower()):
        return match[1], match[2]
    return label, ""


def normalize_name(label: str) -> str:
    """Return a label in lower case, without its unit, spaces and punctuation."""
    return re.sub(r"[\W_]", "", split_unit(label)[0].lower())


def make_labels_unique(labels: Sequence[str]) -> list[str]:
    """Append the column number to empty and repeated labels."""
    return [
        label if label and labels.count(label) == 1 else f"{label} (column {number})".strip()
        for number, label in enumerate(labels, 1)
    ]


def find_label(name: str | int, labels: Sequence[str]) -> str | None:
    """Return the label that `name` refers to. Its unit and letter case may be omitted."""
    if str(name) in labels:
        return str(name)
    matches = [label for label in labels if split_unit(label)[0].lower() == str(name).lower()]
    return matches[0] if len(matches) == 1 else None


def parse_choices(variables: Choices | str | None) -> Choices:
    """Convert the option `variables`, which may be text such as "u=east,v=north,mask=".

    Returns:
        The label for each role.

    Raises:
        InputError: The text is not a list of pairs.
    """
    if not isinstance(variables, str):
        return variables or {}
    pairs = [pair.partition("=") for pair in variables.split(",") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"variables={variables!r} must be pairs, such as x=east,y=north.")
    return {role.strip(): name.strip() or None for role, _, name in pairs}


def _resolve_choices(
    guesses: Mapping[str, str | None], choices: Choices, roles: Sequence[str]
) -> dict[str, str]:
    labels, assigned = list(guesses), {}
    for role, name in choices.items():
        if role not in roles:
            raise make_unknown_name_error("key in variables", role, roles)
        if name is None:
            continue
        guessed = [label for label in labels if guesses[label] == name]
        if not (label := find_label(name, labels) or (len(guessed) == 1 and guessed[0])):
            raise make_unknown_name_error("variable", name, labels)
        assigned[role] = label
    return assigned


def assign_roles(
    guesses: Mapping[str, str | None], choices: Choices, roles: Sequence[str]
) -> dict[str, str]:
    """Map roles to labels.

    Args:
        guesses: The role that each label suggests, or None.
        choices: The user's choices, which take precedence. Each is a label, or a guessed role.
        roles: The roles to assign.

    Returns:
        The label of each role that has one.

    Raises:
        InputError: A choice is unknown, or several labels suggest one role.
    """
    labels, assigned = list(guesses), _resolve_choices(guesses, choices, roles)
    for role in roles:
        matches = [k for k in labels if guesses[k] == role and k not in assigned.values()]
        if role in choices or not matches:
            continue
        if len(matches) > 1:
            raise InputError(
                f"{role} could be any of {', '.join(matches)}. "
                f"Choose with variables={{{role!r}: {matches[0]!r}}}."
            )
        assigned[role] = matches[0]
    return assigned


def require_roles(assigned: Mapping[str, str], roles: Sequence[str], labels: Sequence[str]) -> None:
    """Raise an `InputError` that lists `labels` if any of `roles` is not assigned."""
    if missing := [role for role in roles if role not in assigned]:
        example = ", ".join(f"{role!r}: NAME" for role in missing)
        raise InputError(
            f"cannot tell which of {', '.join(labels) or '(no variables)'} to use for "
            f"{' and '.join(missing)}. Choose with variables={{{example}}}."
        )
