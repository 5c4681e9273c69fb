"""Real processes that are killed, stopped by a signal or out of disk space, and then resumed."""

import contextlib
import json
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import psutil
import pytest
import xarray as xr

import abm_swim as sw
from abm_swim.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="sends signals")]
TIMEOUT_SECONDS = 120
TINY = Path(__file__).parents[1] / "formats" / "tiny.py"
# Each process is forked from one that has done the imports, which saves seconds.
PRELOAD = ["abm_swim.cli", "abm_swim.experiments.launch", "h5netcdf", "distributed"]
COMMAND_SCRIPT = """
import os, resource, time
from abm_swim.cli import main
from abm_swim.phases import recording
from abm_swim.simulation import chunking
from abm_swim.experiments import checkpoints

os.setsid()
log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
os.dup2(log, 1), os.dup2(log, 2)
chunking.MAX_CHUNK_WORK, checkpoints.MAX_TIME_FRACTION = 160, 1e9
recording.STREAMING_THRESHOLD_BYTES = 0
measure = chunking.ChunkSizeController.measure  # short, slow chunks leave time to send signals
chunking.ChunkSizeController.measure = lambda *given: (time.sleep(0.025), measure(*given))[1]
if limit:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
main(arguments)
"""
WORKER_SCRIPT = """
import asyncio, os
from distributed import Worker

async def serve():
    async with Worker(address, host="127.0.0.1", nthreads=1, dashboard=False,
                      dashboard_address="127.0.0.1:0", local_directory=".") as worker:
        await worker.finished()

os.setsid(), os.chdir(directory)
asyncio.run(serve())
"""
RUN = ["run", str(TINY), "--threads", "1"]
SLOW_RUN = [*RUN, "--episodes", "15", "--duration", "30"]
GRID = ["--vary", "speed=1,2,3", "--replicates", "8", "--episodes", "1"]
SLOW_BUILD = """
import time, helper

original_build = build

def build(p):
    time.sleep(0.2)
    helper.log_call()
    return original_build(p)
"""
HELPER_MODULE = """
import os, time

calls = []

def log_call():
    calls.append(1)
    with open("calls.txt", "a") as file:
        file.write(f"{len(calls)}\\n")
    if len(calls) == 3 and os.getcwd().endswith("victim"):
        time.sleep(1e4)
"""


@pytest.fixture
def start_process(tmp_path, monkeypatch):
    """Return a function that runs a script in a new process group, killed after the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("abm_swim.experiments.report.draw_figures", lambda study: [])
    context, processes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(PRELOAD)

    def start_process(text, **names):
        processes.append(process := context.Process(target=exec, args=(text, names)))
        process.start()
        return process

    yield start_process
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join(TIMEOUT_SECONDS)


@pytest.fixture
def start_command(start_process):
    return lambda *arguments, limit=0: start_process(
        COMMAND_SCRIPT, arguments=arguments, limit=limit
    )


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    main([*SLOW_RUN, "--out", str(directory := tmp_path_factory.mktemp("run"))])
    return directory


@pytest.fixture(scope="module")
def reference_sweep_csv(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    main(["sweep", str(TINY), *GRID, "--workers", "1", "--out", str(directory)])
    return (directory / "sweep.csv").read_text()


def write_scenario_with_helper():
    """Write the tiny scenario with a slow `build` that imports a helper module."""
    Path("client").mkdir()
    Path("client/with_helper.py").write_text(TINY.read_text() + SLOW_BUILD)
    Path("client/helper.py").write_text(HELPER_MODULE)
    return "client/with_helper.py"


def wait_until(condition, process=None):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process is None or process.is_alive(), Path("log.txt").read_text()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def get_modification_times(pattern):
    return {path: path.stat().st_mtime_ns for path in Path("out").glob(pattern)}


def wait_until_modified(pattern, process):
    before = get_modification_times(pattern)
    wait_until(lambda: get_modification_times(pattern) != before, process)


def is_unmodified(before):
    return all(
        path.stat().st_mtime_ns == modification_time for path, modification_time in before.items()
    )


def list_data_files(directory):
    paths = (path for path in Path(directory).rglob("*") if path.suffix != ".png")
    return {str(path.relative_to(directory)) for path in paths}


def assert_same_run(expected_directory):
    names = list_data_files(expected_directory)
    assert list_data_files("out") == names
    for name in (name for name in names if name.endswith(("summary.json", "policy.json", ".csv"))):
        assert Path("out", name).read_text() == Path(expected_directory, name).read_text()
    for name in (name for name in names if name.endswith(".nc")):
        xr.testing.assert_identical(
            sw.load(Path("out", name)), sw.load(Path(expected_directory, name))
        )


def test_run_killed_at_random_times_resumes_identically(start_command, reference_run):
    rng = random.Random(1)
    for pattern in ("checkpoint.npz", "training.nc", "evaluation.nc.*", "checkpoint.npz", "onw*"):
        process = start_command(*SLOW_RUN, "--checkpoint-every", "0", "--out", "out")
        wait_until(lambda: get_modification_times(pattern), process)  # noqa: B023
        wait_until_modified("checkpoint.npz", process)
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        process.join(TIMEOUT_SECONDS)
        assert process.exitcode == -signal.SIGKILL
    finished_files = get_modification_times("training.nc")
    main(["resume", "out"])
    assert is_unmodified(finished_files)
    assert_same_run(reference_run)


def test_run_killed_in_each_replica_resumes_identically(start_command):
    arguments = [*RUN, "--shared", "true", "--replicas", "3", "--episodes", "8", "--duration", "8"]
    for directory in ("", "replicas/1/", "replicas/2/"):
        process = start_command(*arguments, "--checkpoint-every", "0", "--out", "out")
        for _ in range(2):
            wait_until_modified(f"{directory}checkpoint.npz", process)
        process.kill()
        process.join(TIMEOUT_SECONDS)
        assert not Path("out", directory, "onward.nc").exists()
    finished_files = get_modification_times("replicas/1/onward.nc")
    main(["resume", "out"])
    main([*arguments, "--out", "reference"])
    assert finished_files and is_unmodified(finished_files)
    assert_same_run("reference")


def test_compiled_run_killed_in_training_resumes_identically(start_command):
    arguments = [*RUN, "--fast", "true", "--swimmers", "70", "--episodes", "300"]
    process = start_command(*arguments, "--checkpoint-every", "0", "--out", "out")
    for _ in range(10):
        wait_until_modified("checkpoint.npz", process)
    process.kill()
    process.join(TIMEOUT_SECONDS)
    assert not Path("out/training.nc").exists()
    main(["resume", "out", "--threads", "2"])
    main([*arguments, "--out", "reference"])
    assert json.loads(Path("out/summary.json").read_text())["compiled"]
    assert_same_run("reference")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_run_after_checkpoint(start_command, reference_run, signal_number):
    process = start_command(*SLOW_RUN, "--out", "out")
    wait_until(lambda: get_modification_times("evaluation.nc.*"), process)
    os.killpg(process.pid, signal_number)
    process.join(TIMEOUT_SECONDS)
    assert process.exitcode == 128 + signal_number
    assert "abm-swim resume out" in (log := Path("log.txt").read_text())
    assert "Traceback" not in log
    assert Path("out/checkpoint.npz").exists()
    assert not Path("out/summary.json").exists()
    finished_files = get_modification_times("training.nc")
    sw.resume("out")
    assert is_unmodified(finished_files)
    assert_same_run(reference_run)


def test_signal_interrupts_blocking_hook(start_command):
    blocking_hook = (
        "\nimport time\nClimber.act = lambda *_: (open('stuck', 'w').close(), time.sleep(1e4))"
    )
    Path("stuck.py").write_text(TINY.read_text() + blocking_hook)
    process = start_command("run", "stuck.py", "--out", "out")
    wait_until(Path("stuck").exists, process)
    with pytest.raises(sw.InputError, match="Another process is writing"):
        sw.resume("out")
    process.terminate()
    process.join(TIMEOUT_SECONDS)
    assert process.exitcode == 128 + signal.SIGTERM


def test_run_resumes_after_write_errors(start_command, reference_run):
    """A limit on the size of files makes the system refuse a write, as a full disk does."""
    for limit, failing_file in ((8_000, "checkpoint.npz"), (60_000, "evaluation.nc")):
        every = "0" if limit < 10_000 else "1000"
        process = start_command(*SLOW_RUN, "--checkpoint-every", every, "--out", "out", limit=limit)
        process.join(TIMEOUT_SECONDS)
        assert process.exitcode == 1
        assert failing_file in (log := Path("log.txt").read_text())
        assert "Traceback" not in log
        assert not get_modification_times(".partial*")
    main(["resume", "out"])
    assert_same_run(reference_run)


def test_sweep_resumes_after_sigkill_sigint_and_write_error(start_command, reference_sweep_csv):
    run_pattern, rng = "runs/[!.]*.json", random.Random(2)
    process = start_command(
        "sweep", write_scenario_with_helper(), *GRID, "--workers", "2", "--out", "out"
    )
    wait_until_modified(run_pattern, process)
    children = psutil.Process(process.pid).children()
    assert not any(p.net_connections() for p in [psutil.Process(process.pid), *children])
    time.sleep(rng.uniform(0, 0.1))
    process.kill()
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))
    finished_files = get_modification_times(run_pattern)

    process = start_command("resume", "out", "--workers", "1")
    wait_until_modified(run_pattern, process)
    worker = max(psutil.Process(process.pid).children(), key=lambda p: p.memory_info().rss)
    worker.kill()
    for _ in range(2):
        wait_until_modified(run_pattern, process)
    os.killpg(process.pid, signal.SIGINT)
    process.join(TIMEOUT_SECONDS)
    assert process.exitcode == 130
    assert "Traceback" not in Path("log.txt").read_text()
    assert is_unmodified(finished_files)
    assert len(finished_files) < len(finished_files := get_modification_times(run_pattern)) < 24

    process = start_command("resume", "out", "--workers", "1", limit=2000)
    process.join(TIMEOUT_SECONDS)
    assert process.exitcode == 1
    assert "sweep.csv" in Path("log.txt").read_text()
    assert not Path("out/sweep.csv").exists()
    assert is_unmodified(finished_files)
    assert sw.resume("out").ran == 0
    assert Path("out/sweep.csv").read_text() == reference_sweep_csv


def test_dask_sweep_resumes_after_worker_and_client_are_killed(
    start_process, start_command, reference_sweep_csv
):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, scheduler_kwargs=options, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        address, workers = cluster.scheduler_address, {}
        process = start_command(
            "sweep", write_scenario_with_helper(), *GRID, "--scheduler", address, "--out", "out"
        )
        wait_until(lambda: len(cluster.scheduler.tasks) == 24, process)
        Path("client").rename("hidden")  # the workers cannot read the client's files
        for role in ("victim", "survivor"):
            Path(role).mkdir()
            Path(role, "calls.txt").touch()
        workers["victim"] = start_process(WORKER_SCRIPT, address=address, directory="victim")
        wait_until(lambda: "3" in Path("victim/calls.txt").read_text(), process)
        workers["survivor"] = start_process(WORKER_SCRIPT, address=address, directory="survivor")
        wait_until(lambda: len(get_modification_times("runs/[!.]*.json")) >= 4, process)
        workers["victim"].kill()
        wait_until(lambda: len(get_modification_times("runs/[!.]*.json")) >= 10, process)
        process.kill()
        process.join(TIMEOUT_SECONDS)
        finished_files = get_modification_times("runs/[!.]*.json")
        Path("hidden").rename("client")
        result = sw.resume("out", scheduler=client)
        assert client.status == "running"
    assert 0 < result.ran == 24 - len(finished_files)
    assert is_unmodified(finished_files)
    assert Path("out/sweep.csv").read_text() == reference_sweep_csv
    calls = Path("survivor/calls.txt").read_text().split()
    assert calls == [str(i + 1) for i in range(len(calls))]  # it loaded the scenario once
