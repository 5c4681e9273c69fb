"""Make the saved files that test_formats.py opens: python tests/formats/make.py

It writes a directory named for the installed version.
"""

import contextlib
import json
import shutil
from importlib import metadata
from pathlib import Path

import abm_swim as sw
from abm_swim.experiments import checkpoints, launch
from abm_swim.phases import recording
from abm_swim.simulation import chunking


class Crash(Exception):
    pass


def crash_halfway(phase, done):
    if phase == "evaluation" and done > 0.5:
        raise Crash


def main():
    directory = Path(__file__).parent / metadata.version("abm-swim")
    directory.mkdir()  # fails if the samples of this version exist
    shutil.copy(directory.parent / "tiny.py", directory)
    with contextlib.chdir(directory):
        sw.run_scenario("tiny.py", out="run")
        sw.export_tracks("run/onward.nc", "run/onward.csv")
        sw.sweep("tiny.py", {"speed": [1, 2]}, "sweep", workers=1)
        recording.STREAMING_THRESHOLD_BYTES = 0
        chunking.MAX_CHUNK_WORK = 60  # three steps
        checkpoints.MAX_TIME_FRACTION = float("inf")
        with contextlib.suppress(Crash):
            launch.run_in_directory(
                sw.load_scenario("tiny.py"), {}, Path("stopped"), 1, 0, crash_halfway
            )
        for path in Path().glob("*/settings.json"):
            path.write_text(json.dumps(json.loads(path.read_text()) | {"directory": "."}, indent=2))
        for pattern in ("*/*.png", "*/.lock", "run/training.nc"):
            for path in Path().glob(pattern):
                path.unlink()


if __name__ == "__main__":
    main()
