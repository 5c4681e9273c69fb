"""The settings that a run or a sweep was started with, and the checks before it resumes."""

import hashlib
import itertools
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import pydantic
from pydantic import JsonValue

from abm_swim.errors import InputError
from abm_swim.experiments.revisions import (
    FIRST_REVISION,
    get_current_revision,
    get_previous_values,
    list_revisions,
)
from abm_swim.experiments.scenario import Scenario
from abm_swim.experiments.source import ScenarioSource
from abm_swim.results.datasets import VERSIONS
from abm_swim.support.files import read_json, write_json
from abm_swim.tables.sources import list_sources

FORMAT, VERSION = "abm_swim settings", 2
SETTINGS_NAME = "settings.json"
logger = logging.getLogger("abm_swim")


class Settings(pydantic.BaseModel):
    """The contents of settings.json, which docs/formats.md describes.

    The defaults of `revision` and `replicas` apply to files of format version 1.
    """

    kind: Literal["run", "sweep"]
    scenario: str
    directory: str
    code: str
    simulation: str = ""
    revision: pydantic.PositiveInt | None = None
    inputs: dict[str, str]
    parameters: dict[str, JsonValue]
    vary: dict[str, list[JsonValue]] = {}
    replicates: int = 1
    replicas: pydantic.PositiveInt | None = 1
    versions: dict[str, str] = VERSIONS
    finished: bool = False

    @classmethod
    def create(
        cls,
        source: ScenarioSource,
        parameters: dict[str, JsonValue],
        replicas: int | None,
        vary: dict[str, list[JsonValue]] | None = None,
        replicates: int = 1,
    ) -> Settings:
        """Return the settings of a new run, or of a new sweep if `vary` is given."""
        values = itertools.chain(parameters.values(), *(vary or {}).values())
        texts = dict.fromkeys(value for value in values if isinstance(value, str))
        return cls(
            kind="run" if vary is None else "sweep",
            scenario=source.name,
            directory=os.getcwd(),
            code=source.digest,
            simulation=source.simulation_digest,
            revision=get_current_revision(source.load_scenario()),
            inputs={text: digest for text in texts if (digest := _hash_inputs(text))},
            parameters=parameters,
            vary=vary or {},
            replicates=replicates,
            replicas=replicas,
        )

    @classmethod
    def read(cls, output_directory: Path) -> Settings:
        """Read the settings file of `output_directory`.

        Returns:
            The settings.

        Raises:
            InputError: The file is missing, damaged or from a later release.
        """
        if not (path := output_directory / SETTINGS_NAME).exists():
            raise InputError(
                f"{output_directory} contains no run or sweep to resume: it has no "
                f"{SETTINGS_NAME}. Check the name, or repeat the original command."
            )
        fix = "Restore it from a copy, or start again in another directory."
        try:
            return cls(**read_json(path, FORMAT, VERSION, fix))
        except pydantic.ValidationError as error:
            key = error.errors()[0]["loc"][0]
            raise InputError(f"{path} is damaged, at {key!r}. {fix}") from None

    def write(self, output_directory: Path) -> None:
        """Write these settings to `output_directory`."""
        write_json(output_directory / SETTINGS_NAME, FORMAT, VERSION, self.model_dump())

    def get_values(self) -> dict[str, list[JsonValue]]:
        """Return the values that each parameter takes."""
        return {name: [value] for name, value in self.parameters.items()} | self.vary

    def inherit_state(self, saved: Settings, scenario: Scenario, output_directory: Path) -> None:
        """Make these settings a continuation of `saved`.

        `finished` becomes True if the saved work is finished and these settings add none.

        Raises:
            InputError: These settings conflict with `saved`. A sweep's grid may grow.
        """
        if conflicts := list(self._find_conflicts(saved, scenario)):
            can_grow = saved.kind == self.kind == "sweep" and self._has_same_code(saved)
            raise InputError(
                f"{output_directory} contains work with other settings: {'; '.join(conflicts)}. "
                "Choose another --out, or remove it first."
                + " A sweep may gain values and replicates, but keeps those it has."
                * can_grow
            )
        has_same_grid = list(self.vary.items()) == list(saved.vary.items())
        self.finished = saved.finished and has_same_grid and self.replicates == saved.replicates
        self.versions = saved.versions
        self.revision = self.revision and (saved.revision or FIRST_REVISION)

    def mark_started(self, scenario: Scenario, output_directory: Path) -> None:
        """Write these settings as unfinished.

        Raises:
            InputError: The model of a bundled scenario has changed since the work was started.
        """
        revisions = list_revisions(scenario, self.revision or FIRST_REVISION)
        reasons = [revision.reason for revision in revisions if revision.previous_values is None]
        if (self.revision or 0) > (get_current_revision(scenario) or 0):
            reasons = [f"the {self.kind} was started with its later revision {self.revision}"]
        if reasons:
            raise InputError(
                f"The {self.kind} in {output_directory} cannot continue, because the model of "
                f"{scenario.title} has changed: {'; '.join(reasons)}. No file was changed. Finish "
                f"it with abm-swim {self.versions.get('abm-swim')}, or choose another --out."
            )
        changes = [
            f"{name} {old}" for name, old in self.versions.items() if VERSIONS.get(name) != old
        ]
        if changes:
            message = "Note: %s was started with %s, so results may differ."
            logger.warning(message, output_directory, ", ".join(changes))
        self.finished = False
        self.write(output_directory)

    def _has_same_code(self, saved: Settings) -> bool:
        is_other_release = saved.revision is None or (
            saved.versions.get("abm-swim") != VERSIONS["abm-swim"]
        )
        if self.revision and self.scenario == saved.scenario and is_other_release:
            return True  # `mark_started` compares the revisions instead
        only_reporting_changed = self.simulation == saved.simulation
        is_unfinished_run = saved.kind == "run" and not saved.finished
        return self.code == saved.code or (is_unfinished_run and only_reporting_changed)

    def _find_conflicts(self, saved: Settings, scenario: Scenario) -> Iterator[str]:
        if self.kind != saved.kind:
            yield f"it is a {saved.kind}"
            return
        if not self._has_same_code(saved):
            yield f"the code of {self.scenario} differs from that which it was started with"
            return
        implied = get_previous_values(scenario, saved.revision or FIRST_REVISION)
        saved_values = {name: [value] for name, value in implied.items()} | saved.get_values()
        new_values = self.get_values()
        for name, values in saved_values.items():
            if any(value not in new_values.get(name, ()) for value in values):
                yield f"{name} was {_join(values)}, not {_join(new_values.get(name, []))}"
        if self.replicates < saved.replicates:
            yield f"it has {saved.replicates} replicates, not {self.replicates}"
        if self.replicas != saved.replicas:
            yield f"replicas was {saved.replicas or 'the default'}, not {self.replicas}"
        for path, digest in saved.inputs.items():
            if self.inputs.get(path) != digest:
                yield f"the file {path} has changed, or is no longer used or found"


def read_saved_defaults(
    output_directory: Path | None, scenario: Scenario
) -> tuple[Mapping[str, JsonValue], int | None]:
    """Read the defaults with which the work in `output_directory` was started.

    They make the original command resume it, even if a later release has other defaults.

    Returns:
        The values of parameters that were added since, and the replica count. For a new
        directory, no values and None.
    """
    if output_directory is None or not (output_directory / SETTINGS_NAME).exists():
        return {}, None
    saved = Settings.read(output_directory)
    return get_previous_values(scenario, saved.revision or FIRST_REVISION), saved.replicas


def _join(values: list[JsonValue]) -> str:
    return ", ".join(map(str, values))


def _hash_inputs(text: str) -> str:
    """Return a digest of the files that `text` names as a path or a pattern, or "" without any."""
    digests = [_hash_file(path) for path in map(str, list_sources(text)) if os.path.isfile(path)]
    joined = "".join(digests)
    return hashlib.sha256(joined.encode()).hexdigest() if len(digests) > 1 else joined


def _hash_file(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
