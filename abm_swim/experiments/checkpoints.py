"""The whole state of a study, on disk."""

import itertools
import json
import logging
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from abm_swim.errors import InputError
from abm_swim.experiments.migrations import CHECKPOINT_VERSION, migrate_checkpoint
from abm_swim.experiments.signals import StopRequest
from abm_swim.experiments.study import Study
from abm_swim.experiments.undeclared import can_change_undeclared_state, hash_undeclared_state
from abm_swim.results.netcdf import UNFINISHED_SUFFIX, load, save
from abm_swim.results.streaming import get_unfinished_path
from abm_swim.simulation.state import (
    Arrays,
    ModelState,
    get_part_state,
    select_prefix,
    set_part_state,
)
from abm_swim.support.files import check_format, sync_to_disk, write_atomically

FORMAT = "abm_swim checkpoint"
NAME = "checkpoint.npz"
DEFAULT_INTERVAL_SECONDS = 10.0  # between checkpoints, by default
MAX_TIME_FRACTION = 0.05  # the largest fraction of a run's time that is spent on checkpoints
READ_ERRORS = (zipfile.BadZipFile, OSError, EOFError, ValueError, KeyError, TypeError)
logger = logging.getLogger("abm_swim")


class Checkpoints:
    """Runs a newly built study in its output directory, resuming from a checkpoint if one exists.

    Attributes:
        is_complete: Whether a checkpoint would hold all state that has changed so far.
    """

    def __init__(self, study: Study) -> None:
        assert study.folder is not None
        self.study, self.directory, self.path = study, study.folder, study.folder / NAME
        self.is_complete = True
        self._state = ModelState(study.model)
        self._default_config = study.model.protocol  # which applies between phases
        self._undeclared_hash = can_change_undeclared_state(study) and hash_undeclared_state(study)

    def run(
        self, every: float, stop: StopRequest, progress: Callable[[str, float], object]
    ) -> None:
        """Run the rest of the study, with a checkpoint at intervals of `every` seconds."""
        study = self.study
        if self.path.exists():
            self.restore()
        saved_names, deadline = set(study.results), time.monotonic() + every
        for name, fraction in study.steps():
            progress(name, fraction)
            is_phase_end = name in study.results and name not in saved_names
            if is_phase_end:
                self._save_result(name)
                saved_names.add(name)
            # A finished phase's partial file is needed until a checkpoint follows that phase.
            partial_path = get_unfinished_path(self.directory / f"{name}.nc")
            is_obsolete = is_phase_end and partial_path.exists()
            is_due = is_obsolete or stop.received_signal or saved_names == study.phases.keys()
            if (now := time.monotonic()) >= deadline or is_due:
                with stop.defer_signals():
                    self.save()
                    if is_obsolete:
                        partial_path.unlink()
                    stop.check()
                deadline = time.monotonic() + max(
                    every, (time.monotonic() - now) / MAX_TIME_FRACTION
                )

    def _save_result(self, name: str) -> None:
        """Save a phase's result and read it back, so that it is the same as after resuming."""
        data, path = self.study.results[name], self.directory / f"{name}.nc"
        if data.encoding.get("source") is None or Path(data.encoding["source"]) != path.absolute():
            save(data, path, overwrite=True)
            self.study.results[name] = load(path)
        self._default_config = self.study.model.protocol

    def save(self) -> None:
        """Write a checkpoint, unless it would miss state. Call it between a study's steps."""
        study, initial_hash = self.study, self._undeclared_hash
        if self.is_complete and initial_hash and hash_undeclared_state(study) != initial_hash:
            self.is_complete = False
            logger.warning(
                "Note: this run changes state that a checkpoint cannot hold (see docs/sweeps.md). "
                "If it is stopped, resuming repeats the work from before that change."
            )
        if not self.is_complete:
            return
        header = {"format": FORMAT, "format_version": CHECKPOINT_VERSION}
        header |= {"finished": list(study.results), **self._state.get_header()}
        arrays = {"header": np.array(json.dumps(header))}
        arrays |= {f"protocol/{k}": v for k, v in get_part_state(self._default_config).items()}
        arrays |= {f"memo/{name}": array for name, array in study.memo.items()}
        for recording in self.directory.glob(f"*{UNFINISHED_SUFFIX}"):
            sync_to_disk(recording)  # the checkpoint refers to its frames
        with (
            write_atomically(self.path, overwrite=True) as temporary,
            zipfile.ZipFile(temporary, "w") as archive,
        ):
            for name, array in itertools.chain(arrays.items(), self._state.iter_arrays()):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    def restore(self) -> None:
        """Put the study in the state of its checkpoint.

        Raises:
            InputError: The checkpoint is damaged, or belongs to another run.
        """
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                version = check_format(self.path, header, FORMAT, CHECKPOINT_VERSION)
                arrays = migrate_checkpoint(header, archive, version)
            self._load(header, arrays, strict=version == CHECKPOINT_VERSION)
        except InputError:
            raise
        except (*READ_ERRORS, NotImplementedError) as error:
            cause = "not plain arrays" if "pickle" in str(error) else f"{error!s:.200}"
            raise InputError(
                f"{self.path} is damaged, or not of this run ({cause}). "
                "Remove it to start the run again."
            ) from None

    def _load(self, header: dict[str, Any], arrays: Arrays, strict: bool) -> None:
        study, model = self.study, self.study.model
        # The model is packed with the configuration of the current phase. When that phase then
        # sets an equal one, nothing changes, so swimmers keep the substeps that they had chosen.
        set_part_state(self._default_config, select_prefix("protocol", arrays))
        model.protocol = type(self._default_config)()
        self._state.load(header, arrays, strict)
        model.protocol = self._default_config
        study.memo = select_prefix("memo", arrays)
        study.results = {name: load(self.directory / f"{name}.nc") for name in header["finished"]}
