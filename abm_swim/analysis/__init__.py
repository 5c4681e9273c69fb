"""Statistics of recorded and measured tracks, with standard errors."""

from abm_swim.analysis.collective import (
    cluster_sizes,
    compute_clustering,
    local_density,
    pair_correlation,
    polar_order,
)
from abm_swim.analysis.correlations import heading_autocorrelation, mean_squared_displacement
from abm_swim.analysis.distributions import (
    compute_speed_distribution,
    compute_turning_angle_distribution,
)
from abm_swim.analysis.estimates import average_by_group
from abm_swim.analysis.motility import compute_chemotactic_index, compute_motility
from abm_swim.analysis.motion import arrival_times, drift, velocities
from abm_swim.analysis.turning import compute_curvature, compute_tumble_statistics, segment_runs

__all__ = [
    "arrival_times",
    "average_by_group",
    "cluster_sizes",
    "compute_chemotactic_index",
    "compute_clustering",
    "compute_curvature",
    "compute_motility",
    "compute_speed_distribution",
    "compute_tumble_statistics",
    "compute_turning_angle_distribution",
    "drift",
    "heading_autocorrelation",
    "local_density",
    "mean_squared_displacement",
    "pair_correlation",
    "polar_order",
    "segment_runs",
    "velocities",
]
