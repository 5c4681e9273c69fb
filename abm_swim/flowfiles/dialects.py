"""The headers that PIV and CFD programs write above their tables."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from abm_swim.errors import InputError
from abm_swim.flowfiles.grid import check_point_count
from abm_swim.flowfiles.roles import guess_role
from abm_swim.tables.columns import UNIT_START, Choices, normalize_name, split_unit
from abm_swim.tables.header import Layout, find_labels, open_text

_TECPLOT_BLOCK = re.compile(r"\b(DATAPACKING|F)\s*=\s*(FE)?BLOCK\b", re.IGNORECASE)


@dataclass
class Header:
    """What the lines above a table state."""

    labels: list[str]  # empty if the columns have no names
    format: str
    row_count: int | None = None


def _parse_davis_header(line: str, column_count: int) -> Header:
    """Parse `#DaVis 8.1.6 2D-vector 32 64 64 "position" "mm" "position" "mm" "velocity" "m/s"`."""
    words = re.findall(r'[^\s";,]+', line)  # a spreadsheet doubles or drops the quotes
    lengths = [word for word in words[3:] if re.match(UNIT_START, word.lower())]
    x, y, speed = (lengths[0], lengths[1], lengths[-1]) if len(lengths) >= 3 else ("", "", "")
    names = {3: "xyc", 4: "xyuv", 5: "xyuvw", 6: "xyzuvw"}.get(column_count, "")
    units = {"x": x, "y": y, "z": x}
    size = re.search(r"2D-vector\W+\d+\W+(\d+)\W+(\d+)", line, re.IGNORECASE)
    labels = [f"{name} [{units.get(name, speed)}]" for name in names]
    return Header(labels, "DaVis", int(size[1]) * int(size[2]) if size else None)


def _parse_tecplot_header(text: str) -> Header | None:
    """Parse the `VARIABLES` and `ZONE` records, which Insight writes too."""
    if not (variables := re.search(r"VARIABLES\s*=(.*)", text, re.IGNORECASE | re.DOTALL)):
        return None
    names = re.split(r"(?i)DATASETAUXDATA|\bZONE\b", variables[1])[0]
    cells = re.split(r'[",;\t\n]' if '"' in names or "," in names else r"[\s;]", names)
    labels = [cell.strip() for cell in cells if cell.strip()]
    zone = re.search(r"\bZONE\b.*\bI\s*=.*", text, re.IGNORECASE | re.DOTALL)
    sizes = re.findall(r"\b[IJK]\s*=\s*(\d+)", zone[0], re.IGNORECASE) if zone else []
    program = "Insight" if "chc" in map(guess_role, labels) else "Tecplot"
    return Header(labels, program, math.prod(map(int, sizes)) if sizes else None)


def _parse_comsol_header(text: str, labels: list[str]) -> Header:
    """Give the coordinates the unit in `% Length unit:`, and read `% Nodes:`."""
    unit = re.search(r'Length unit:[\s,;"]*([^\s,;"]+)', text, re.IGNORECASE)
    labels = [
        f"{label} [{unit[1]}]"
        if unit and guess_role(label) in ("x", "y", "z") and not split_unit(label)[1]
        else label
        for label in labels
    ]
    nodes = re.search(r"Nodes:\W*(\d+)", text, re.IGNORECASE)
    return Header(labels, "COMSOL", int(nodes[1]) if nodes else None)


def parse_header(lines: list[str], layout: Layout, choices: Choices) -> Header:
    """Identify the program that wrote a table, and read its column labels."""
    text = "".join(lines[: layout.start])
    if davis := re.search(r"#DaVis.*", text, re.IGNORECASE):
        return _parse_davis_header(davis[0], layout.column_count)
    if tecplot := _parse_tecplot_header(text):
        return tecplot
    labels = find_labels(lines, layout, guess_role, choices)
    if re.search(r"(?im)^\W*%\s*(Length unit:|Version:\W*COMSOL)", text):
        return _parse_comsol_header(text, labels)
    if openfoam := re.search(r"(?i)\b(?:POINT|FACE)_DATA\W+(\d+)", text):
        return Header(labels, "OpenFOAM", int(openfoam[1]))
    roles, names = set(map(guess_role, labels)), set(map(normalize_name, labels))
    if "type" in roles or re.search(r"(?im)^\W*PIVlab", text):
        return Header(labels, "PIVlab")
    if "chc" in roles:
        return Header(labels, "Insight")
    if re.search(r"(?im)^#\s*x\W+y\W+u\W+v\W.*mask", text):
        return Header(labels, "OpenPIV")
    if {"velocityu", "velocityv"} <= names:
        return Header(labels, "DaVis")
    if "points0" in names:
        return Header(labels, "ParaView")
    return Header(labels, "table" if labels else "table without a header")


def read_tecplot_blocks(path: Path, lines: list[str]) -> tuple[Header, pd.DataFrame] | None:
    """Read a Tecplot file that lists all values of one variable before those of the next.

    Returns:
        The header and a column for each variable, or None if the file has another format.

    Raises:
        InputError: The file is not one complete ordered zone with values at its nodes.
    """
    is_data = (bool(re.fullmatch(r"\s*[-+.]*\d[-+.,*\deEnNaA\s]*", line)) for line in lines)
    start = next((index for index, flag in enumerate(is_data) if flag), len(lines))
    text = "".join(lines[:start])
    if not _TECPLOT_BLOCK.search(text) or not (header := _parse_tecplot_header(text)):
        return None
    advice = "Export one ordered zone (with I and J) that has every variable at the nodes."
    if header.row_count is None or "CELLCENTERED" in text.upper():
        raise InputError(f"the Tecplot zone is unstructured or cell-centred. {advice}")
    check_point_count(header.row_count)
    with open_text(path, start) as file:
        body = file.read().replace(",", " ")
    if re.search(r"(?i)\bZONE\b", body):
        raise InputError(f"the Tecplot file has several zones. {advice}")
    tokens, repeats = body.split(), ["1"]
    if "*" in body:  # "3*0.5" stands for three values
        repeats = [token.rpartition("*")[0] or "1" for token in tokens]
        tokens = [token.rpartition("*")[2] for token in tokens]
    try:
        values = np.array(tokens, dtype=float)
        counts = np.broadcast_to(np.array(repeats, dtype=np.uint32), values.shape)
    except (ValueError, OverflowError) as error:
        raise InputError(f"a Tecplot block has an invalid number ({error}).") from None
    if counts.sum() != (expected := header.row_count * len(header.labels)):
        raise InputError(
            f"the Tecplot zone declares {expected:,} values, but has {counts.sum():,}, so the "
            "file is truncated or was edited. Export it again."
        )
    return header, pd.DataFrame(values.repeat(counts).reshape(len(header.labels), -1).T)
