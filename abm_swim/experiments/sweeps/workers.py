"""Executing the runs of a sweep in local processes or on Dask workers."""

import contextlib
import itertools
import logging
import os
import queue
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import psutil

from abm_swim.errors import InputError, PythonModeWarning, SimulationError
from abm_swim.experiments.signals import StopRequest
from abm_swim.experiments.source import ScenarioSource
from abm_swim.experiments.study import Study
from abm_swim.experiments.summaries import Summary
from abm_swim.experiments.sweeps.grids import SweepTask
from abm_swim.results.datasets import VERSIONS
from abm_swim.simulation.groups import get_group_names

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster

MAX_PENDING_DASK_TASKS = 5000
SUBMIT_BATCH_SIZE = 64
CONNECT_TIMEOUT_SECONDS = 10
WORKER_DIED = "Its worker died repeatedly: the run crashes, or runs out of memory."
logger = logging.getLogger("abm_swim")
_build_lock = threading.Lock()  # a worker with many threads imports and compiles only once


class RunOutcome(TypedDict, total=False):
    """The `summary`, `groups` and `notices` of a finished run, or the cause of its failure."""

    summary: Summary
    groups: list[str]
    notices: list[str]
    failure: str
    traceback: str


class SweepConfig(NamedTuple):
    """What all runs of a sweep have in common, and the client's version of abm_swim."""

    source: ScenarioSource
    replicas: int | None
    version: str = VERSIONS["abm-swim"]


type DaskScheduler = str | Client | Cluster
type OutcomeGenerator = Generator[tuple[SweepTask, RunOutcome]]


def execute_run(config: SweepConfig, values: Mapping[str, object], threads: int) -> RunOutcome:
    """Execute one run, and return its summary or the exception that it raised."""
    if config.version != (version := VERSIONS["abm-swim"]):
        return {"failure": f"A worker has abm_swim {version}: install {config.version}."}
    try:
        with _build_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore", PythonModeWarning)  # the client logs `notices` once
            scenario = config.source.load_scenario()
            study = Study(scenario, scenario.parameters(**values), threads, None, config.replicas)
            groups = get_group_names(study.model)
            _ = study.model.compiled
        summary = study.run().summary
        return {"summary": summary, "groups": groups, "notices": study.model.notices}
    except (InputError, SimulationError) as error:
        return {"failure": str(error)}
    except (Exception, SystemExit) as error:
        return {"failure": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _iter_completed(
    executor: Executor,
    config: SweepConfig,
    tasks: Iterator[SweepTask],
    max_pending: int,
    threads: int,
    stop: StopRequest,
) -> Iterator[tuple[SweepTask, Future[RunOutcome]]]:
    """Yield each task when it completes. No more are submitted once the executor is broken."""
    completed: queue.SimpleQueue[tuple[SweepTask, Future[RunOutcome]]] = queue.SimpleQueue()
    pending_count, is_broken = 0, False

    def submit_task(task: SweepTask) -> None:
        try:
            future = executor.submit(execute_run, config, task.values, threads)
        except BrokenExecutor as error:
            (future := Future()).set_exception(error)
        future.add_done_callback(lambda future: completed.put((task, future)))

    while True:
        batch_size = min(SUBMIT_BATCH_SIZE, max_pending - pending_count)
        for task in itertools.islice(tasks, 0 if is_broken or stop.received_signal else batch_size):
            submit_task(task)
            pending_count += 1
            if not completed.empty():
                break
        if completed.empty():
            stop.check()
        if not pending_count:
            return
        with contextlib.suppress(queue.Empty):
            task, future = completed.get(timeout=0.05)
            pending_count -= 1
            is_broken |= not future.cancelled() and isinstance(future.exception(), BrokenExecutor)
            yield task, future


def execute_locally(
    config: SweepConfig, tasks: Sequence[SweepTask], workers: int | None, stop: StopRequest
) -> OutcomeGenerator:
    """Execute `tasks` in child processes, and yield each outcome. No port is opened."""
    import loky

    worker_count = min(workers or loky.cpu_count(), len(tasks))
    threads = 1 if workers else max(1, loky.cpu_count() // worker_count)
    new_tasks, remaining_count = iter(tasks), len(tasks)
    tasks_to_retry: list[SweepTask] = []  # pending when a worker died; each is retried alone
    while remaining_count:
        pool = loky.ProcessPoolExecutor(
            worker_count, initializer=_initialize_worker, initargs=(os.getpid(),)
        )
        try:
            retries, tasks_to_retry = iter(tasks_to_retry), []
            for batch, max_pending in ((retries, 1), (new_tasks, 3 * worker_count)):
                worker_died = False
                for task, future in _iter_completed(
                    pool, config, batch, max_pending, threads, stop
                ):
                    if error := future.exception():
                        worker_died = True
                        if not isinstance(error, BrokenExecutor):
                            raise error
                        if batch is new_tasks or stop.received_signal:
                            tasks_to_retry.append(task)
                            continue
                    remaining_count -= 1
                    yield task, {"failure": WORKER_DIED} if error else future.result()
                if worker_died:
                    tasks_to_retry += retries
                    break
        finally:
            pool.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent process handles, and exit when the parent does."""

    def exit_with_parent() -> None:
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextlib.contextmanager
def connect_to_dask(scheduler: DaskScheduler | None) -> Iterator[Client | None]:
    """Connect to a Dask scheduler.

    Args:
        scheduler: Its address, a cluster, or a client, which is left open.

    Yields:
        The client, or None if `scheduler` is None.

    Raises:
        InputError: Dask is not installed, or the connection fails.
    """
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. In the clone: pip install ".[cluster]"') from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    message = (
        "No Dask scheduler answers at {!r} ({}). "
        "Give the address that `dask scheduler` prints, like tcp://host:8786."
    )
    if not scheduler:  # `Client` would start a local cluster
        raise InputError(message.format(scheduler, "it is empty"))
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(message.format(scheduler, error)) from None
    with client:
        yield client


def execute_on_dask(
    config: SweepConfig, tasks: Sequence[SweepTask], client: Client, stop: StopRequest
) -> OutcomeGenerator:
    """Execute `tasks` on a Dask cluster, which itself reschedules those of a worker that dies.

    Yields:
        Each task with its outcome.

    Raises:
        ConnectionError: The connection to the scheduler is lost.
    """
    from distributed import KilledWorker

    if not client.nthreads():
        logger.warning("Waiting for workers to join the scheduler.")
    executor = client.get_executor(pure=False)
    try:
        completed = _iter_completed(executor, config, iter(tasks), MAX_PENDING_DASK_TASKS, 1, stop)
        for task, future in completed:
            if future.cancelled():
                raise ConnectionError("The Dask scheduler was lost. Resume the sweep to continue.")
            if isinstance(error := future.exception(), KilledWorker):
                yield task, {"failure": WORKER_DIED}
            else:
                yield task, {"failure": f"{error!r}"} if error else future.result()
    finally:
        executor.shutdown(wait=False)
