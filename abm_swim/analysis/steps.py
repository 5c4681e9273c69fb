"""The steps between consecutive points of a track, and the turns between consecutive steps."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from abm_swim.analysis.points import extract_points


class Steps(NamedTuple):
    """Steps, sorted by swimmer and then by time."""

    swimmer_index: np.ndarray
    frame_index: np.ndarray  # of the start
    displacement: np.ndarray  # [step, axis]
    length: np.ndarray
    duration: np.ndarray


class Turns(NamedTuple):
    """Pairs of steps that share a point."""

    step_index: np.ndarray  # of the first; the second is the next step
    angle: np.ndarray  # NaN if a step has no length


def compute_lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the norm of each row."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def extract_steps(tracks: xr.Dataset) -> Steps:
    """Return the steps between consecutive frames. Steps across a gap are omitted."""
    points = extract_points(tracks)
    is_step = (np.diff(points.swimmer_index) == 0) & (np.diff(points.frame_index) == 1)
    displacement, frames = np.diff(points.values, axis=0)[is_step], points.frame_index[:-1][is_step]
    swimmers, durations = points.swimmer_index[:-1][is_step], np.diff(tracks["time"])[frames]
    return Steps(swimmers, frames, displacement, compute_lengths(displacement), durations)


def compute_turns(steps: Steps) -> Turns:
    """Return turning angles: anticlockwise from −π to π in 2D, and from 0 to π in 3D."""
    index = np.flatnonzero((np.diff(steps.swimmer_index) == 0) & (np.diff(steps.frame_index) == 1))
    before, after = steps.displacement[index], steps.displacement[index + 1]
    if before.shape[1] == 2:
        cross = before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]
    else:
        cross = compute_lengths(np.cross(before, after))
    angle = np.arctan2(cross, np.einsum("ij,ij->i", before, after))
    return Turns(index, np.where(steps.length[index] * steps.length[index + 1] > 0, angle, np.nan))
