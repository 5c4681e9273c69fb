"""Conversion of checkpoints that earlier releases wrote to the current format version."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

CHECKPOINT_VERSION = 2

# For each old version: the end of an attribute path, and its replacement in the next version.
# None marks a value that is no longer saved.
KEY_MAPS: dict[int, dict[str, str | None]] = {
    1: {
        "episode.began": "episode.start_time",
        "episode.bound_for": None,
        "episode.column": "episode.output_index",
        "episode.countdown": "episode.steps_until_reading",
        "episode.decided": "episode.last_decision_time",
        "episode.decided_at": "episode.last_decision_position",
        "episode.due": "episode.decision_pending",
        "episode.known": "episode.last_decision_state",
        "episode.left": "episode.remaining_episode_count",
        "episode.lessons": "episode.update_count",
        "episode.logged": "episode.finished_episode_count",
        "episode.outside": "episode.externally_controlled",
        "episode.queue": None,
        "episode.replan": "episode.substeps_stale",
        "episode.sensed": "episode.observed_state",
        "episode.steps": "episode.total_substep_count",
        "episode.substep": "episode.substep_duration",
        "episode.substeps": "episode.substep_count",
        "learner._copied_at": "learner._snapshot_episode",
        "learner._copies": "learner._snapshots",
        "learner._copies.index": "learner._snapshots.index",
        "learner._traced": "learner._trace_length",
        "own_clocks": "randomize_start_time",
        "_detail": None,
        "_flow_rate": None,
        "_period": None,
        "_piece": None,
    }
}
# For each old version: the start of a key, and its replacement in the next version.
PREFIX_MAPS: dict[int, dict[str, str]] = {
    1: {
        "model/fields.window.": "model/fields.valid_region.",
    }
}


def migrate_checkpoint(
    header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], version: int
) -> dict[str, np.ndarray]:
    """Convert the entries of a checkpoint to those of `CHECKPOINT_VERSION`.

    Attributes that were added after `version` stay absent. The reader gives them the values
    with which the scenario builds them.

    Args:
        header: The checkpoint's header.
        arrays: The entries of the archive, by key.
        version: The format version in the header.

    Returns:
        The arrays under their current keys.
    """
    migrated = _restructure_version_1(header, arrays) if version == 1 else dict(arrays)
    for old_version in range(version, CHECKPOINT_VERSION):
        renamed = {_migrate_key(key, old_version): array for key, array in migrated.items()}
        migrated = {key: array for key, array in renamed.items() if key is not None}
    return migrated


def _restructure_version_1(
    header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    result = {}
    for key, array in arrays.items():
        if key.endswith(".number") and (table := key.removesuffix(".number")) in arrays:
            result[f"{table}.index"] = array
        else:
            result[re.sub(r"^kept(\d+)/", r"swimmers\1/preassigned/", key)] = array
    for index, value in enumerate(header["waking"]):
        result[f"swimmers{index}/has_external_changes"] = np.array(value)
    # A recording replaced the model's dt with its tick, and kept the dt in `memo/start`.
    is_recording = {"memo/start", "memo/done"} <= result.keys()
    dt = result["memo/start"][1] if is_recording else result["model/_dt"]
    return result | {"model/_step_duration": np.array(dt)}


def _migrate_key(key: str, version: int) -> str | None:
    for old, new in PREFIX_MAPS[version].items():
        if key.startswith(old):
            key = new + key.removeprefix(old)
    for old_suffix, new_suffix in KEY_MAPS[version].items():
        if key.endswith((f"/{old_suffix}", f".{old_suffix}")) and not key.startswith("memo/"):
            return None if new_suffix is None else key.removesuffix(old_suffix) + new_suffix
    return key
