"""The number and the seeds of a study's independent replicas."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from abm_swim.errors import InputError
from abm_swim.experiments.scenario import Scenario
from abm_swim.phases.base import Phase
from abm_swim.phases.search import Search
from abm_swim.phases.selection import Select
from abm_swim.simulation.model import SwimModel
from abm_swim.support.limits import require_count

DEFAULT_REPLICA_COUNT = 5
MAX_REPLICA_COUNT = 10_000
REPLICA_DIRECTORY = "replicas"
SEED_BITS = 49  # a spreadsheet keeps 15 digits


def validate_replica_count(replicas: int | None) -> None:
    """Raise `InputError` unless `replicas` is None or an integer within the limits."""
    require_count("replicas", replicas)
    if replicas and replicas > MAX_REPLICA_COUNT:
        raise InputError(f"replicas is {replicas:,}, but the limit is {MAX_REPLICA_COUNT:,}.")


def has_shared_learner(model: SwimModel) -> bool:
    """Return whether the swimmers of any group learn one policy together."""
    return any(p.shares_policy or p.trains_network for p in model.populations)


def get_default_replica_count(model: SwimModel, phases: Mapping[str, Phase]) -> int:
    """Return 1 if the swimmers are independent samples, and otherwise `DEFAULT_REPLICA_COUNT`."""
    selects_policy = any(isinstance(phase, Select | Search) for phase in phases.values())
    if selects_policy or has_shared_learner(model) or model.has_interactions:
        return DEFAULT_REPLICA_COUNT
    return 1


def derive_replica_seed(seed: int, index: int) -> int:
    """Derive the seed of a replica.

    Args:
        seed: The study's seed.
        index: The replica's index.

    Returns:
        `seed` for replica 0. For any other, a hash of both arguments that is at least 2**48, so
        studies with consecutive seeds have no replica in common.
    """
    if index == 0:
        return seed
    digest = int.from_bytes(hashlib.sha256(f"replica {seed} {index}".encode()).digest())
    return digest >> (256 - SEED_BITS) | 1 << (SEED_BITS - 1)


def get_replica_directory(output_directory: Path, index: int) -> Path:
    """Return the directory of a replica's files. Replica 0 uses `output_directory` itself."""
    return output_directory / REPLICA_DIRECTORY / str(index) if index else output_directory


def route_replicas_argument(
    scenario: Scenario, values: Mapping[str, object], replicas: int | None
) -> tuple[Mapping[str, object], int | None]:
    """Return `values` and the replica count. A parameter named `replicas` takes the argument."""
    if replicas is not None and "replicas" in scenario.Parameters.model_fields:
        return {**values, "replicas": replicas}, None
    return values, replicas
