"""The finite-volume grid of a chemical: its cells, its edge rules and its ghost cells."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.geometry.domain import Domain
from abm_swim.support.limits import require_memory

EdgeRule = str | float  # one of `EDGE_NAMES`, or the concentration at which the edge is held
EdgeRules = EdgeRule | Sequence[EdgeRule | Sequence[EdgeRule]]
EDGE_NAMES = ("periodic", "no-flux", "open")
DEFAULT_EDGES = {"periodic": "periodic", "reflecting": "no-flux", "sliding": "no-flux"}
MAX_CELL_COUNT = 2**24  # 4096 × 4096, or 256 × 256 × 256
BYTES_PER_CELL = 150  # of the tables, the buffers and the temporary arrays of a step
FIRST, LAST = slice(0, 1), slice(-1, None)
BEFORE, AFTER = slice(None, -1), slice(1, None)


def slice_axis(array: np.ndarray, axis: int, index: slice | int) -> np.ndarray:
    """Return the view of `array` that `index` selects along `axis`."""
    return array[(slice(None),) * axis + (index,)]


def validate_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Return `shape` as integers, or raise `InputError` if it is invalid or too large."""
    counts = tuple(shape) if np.iterable(shape) else ()
    if len(counts) not in (2, 3) or not all(
        isinstance(count, numbers.Integral) and count >= 1 for count in counts
    ):
        raise InputError(
            f"shape is {shape!r}, but must be the numbers of cells along 2 or 3 axes, such as "
            "(128, 128)."
        )
    counts = tuple(map(int, counts))
    if (cell_count := math.prod(counts)) > MAX_CELL_COUNT:
        raise InputError(
            f"shape is {counts}, which has {cell_count:,} cells, but the limit is "
            f"{MAX_CELL_COUNT:,} (4096 × 4096, or 256 × 256 × 256). Use a coarser grid."
        )
    require_memory(BYTES_PER_CELL * cell_count, f"A grid of shape {counts}", "Use a coarser grid.")
    return counts


def parse_edges(edges: EdgeRules, dims: int) -> list[tuple[EdgeRule, EdgeRule]]:
    """Expand the argument `edges` of a `ChemicalField`.

    Args:
        edges: One rule, or for each axis a rule or a pair of rules.
        dims: The number of axes.

    Returns:
        The rules of the low and the high edge of each axis.

    Raises:
        InputError: A rule is unknown, or their number is wrong.
    """
    axes = list(edges) if isinstance(edges, list | tuple) else [edges] * dims
    pairs = [tuple(rule) if isinstance(rule, list | tuple) else (rule, rule) for rule in axes]
    if len(pairs) != dims or any(len(p) != 2 or p.count("periodic") == 1 for p in pairs):
        raise InputError(
            f"edges is {edges!r}, but must be one rule, or for each of {dims} axes a rule or a "
            "pair (low, high), as in [(1.0, 'no-flux'), 'periodic']. 'periodic' applies to both "
            "edges of an axis."
        )
    return [(_parse_rule(low), _parse_rule(high)) for low, high in pairs]


def _parse_rule(rule: object) -> EdgeRule:
    if isinstance(rule, numbers.Real) and 0 <= float(rule) < math.inf:
        return float(rule)
    if isinstance(rule, str) and rule in EDGE_NAMES:
        return rule
    raise make_unknown_name_error("chemical edge rule", rule, [*EDGE_NAMES, "a concentration ≥ 0"])


def get_default_edges(domain: Domain) -> list[tuple[EdgeRule, EdgeRule]]:
    """Return the rules that correspond to the edges of `domain`."""
    return [(rule := DEFAULT_EDGES.get(edge, "open"), rule) for edge in domain.edges]


@dataclass(eq=False)
class Grid:
    """Equal cells that tile a box. Arrays are indexed by x, y and, in 3D, z.

    A *padded* array has one more layer of ghost cells on each side.

    Attributes:
        low: The low corner of the box.
        spacing: The side lengths of a cell.
        edges: The rules of the low and the high edge of each axis.
        is_fluid: For each cell, whether its centre is outside the solids.
        is_open: For each axis, whether each face across it is free of solids. Face `i` is the
            low face of cell `i`, so there is one more face than there are cells.
    """

    low: np.ndarray
    spacing: np.ndarray
    edges: list[tuple[EdgeRule, EdgeRule]]
    is_fluid: np.ndarray
    is_open: list[np.ndarray]

    def __post_init__(self) -> None:
        self.shape, self.dims = self.is_fluid.shape, self.is_fluid.ndim
        self.padded_shape = tuple(count + 2 for count in self.shape)
        self.interior = (slice(1, -1),) * self.dims
        self.cell_volume = float(self.spacing.prod())
        self.is_periodic = tuple(low == "periodic" for low, _ in self.edges)
        self.has_solids = not all(is_open.all() for is_open in self.is_open)

    def get_centers(self) -> list[np.ndarray]:
        """Return the coordinates of the cell centres along each axis."""
        axes = zip(self.low, self.spacing, self.shape, strict=True)
        return [low + (np.arange(count) + 0.5) * spacing for low, spacing, count in axes]

    def get_interior(self, padded: np.ndarray) -> np.ndarray:
        """Return a view of the real cells of a flat padded array."""
        return padded.reshape(self.padded_shape)[self.interior]

    def list_ghost_layers(self) -> list[tuple[int, int, int, EdgeRule]]:
        """Return the axis, the padded index, the index of its image and the rule of each layer."""
        return [
            (axis, ghost, opposite if rule == "periodic" else adjacent, rule)
            for axis, rules in enumerate(self.edges)
            for rule, ghost, adjacent, opposite in zip(
                rules, (0, -1), (1, -2), (-2, 1), strict=True
            )
        ]

    def fill_ghosts(self, padded: np.ndarray) -> None:
        """Copy to each ghost cell the value of its periodic or mirror image."""
        array = padded.reshape(self.padded_shape)
        for axis, ghost, image, _ in self.list_ghost_layers():
            slice_axis(array, axis, ghost)[...] = slice_axis(array, axis, image)

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Return `values` as a flat padded array, with the images in its ghost cells."""
        padded = np.zeros(math.prod(self.padded_shape), values.dtype)
        self.get_interior(padded)[...] = values
        self.fill_ghosts(padded)
        return padded

    def fold_ghosts(self, padded: np.ndarray) -> np.ndarray:
        """Add the amount in each ghost cell to its image, and return the real cells."""
        array = padded.reshape(self.padded_shape)
        for axis, ghost, image, _ in self.list_ghost_layers():
            slice_axis(array, axis, image)[...] += slice_axis(array, axis, ghost)
        return array[self.interior]
