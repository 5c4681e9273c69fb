"""Kernels: functions over lanes as machine code, loaded from the cache or compiled."""

import concurrent.futures
import functools
import itertools
import os
from collections.abc import Callable

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from abm_swim.compiler import cache
from abm_swim.compiler.diagnostics import NotCompilable
from abm_swim.compiler.fingerprint import Fingerprint, Manifest
from abm_swim.compiler.machine_code import MachineCode, ProxyException, link_machine_code
from abm_swim.engine.layout import LANES, Layout
from abm_swim.engine.store import Store
from abm_swim.engine.vec import Vec

CHUNKS_PER_THREAD = 8  # blocks differ in cost, so threads take chunks until none is left

type KernelFunction = Callable[..., int]


class Kernel:
    """`function(lanes, *args)` as machine code.

    Args:
        function: The entry point. It returns a non-negative integer.
        layout: The layout of the lanes.
        model_layout: The layout of the model's values.
        args: Example values, which fix the argument types.
        announce: Called before compiling, so not on a cache hit.

    Attributes:
        failure: Why `function` cannot be compiled, or None.
        dependencies: Detects changes that invalidate the kernel.
    """

    def __init__(
        self,
        function: KernelFunction,
        layout: Layout,
        model_layout: Layout,
        args: tuple[object, ...],
        announce: Callable[[], None] = lambda: None,
    ) -> None:
        self.failure: NotCompilable | None = None
        self._vectorised_loops: list[str] = []
        environment = cache.get_environment_digest()
        self._inputs = (environment, function, layout, model_layout, repr(numba.typeof(args)), Vec)
        self._fingerprint = Fingerprint(*self._inputs)
        key = self._fingerprint.get_digest() if environment else None
        with global_compiler_lock:
            if numba.config.DISABLE_JIT:
                self.failure = NotCompilable("", 0, "NUMBA_DISABLE_JIT is set")
            elif not (key and self._load(key)):
                announce()
                self._compile(key, function, layout, model_layout, args)
        self.dependencies = self._fingerprint.tracker

    def _load(self, key: str) -> bool:
        @functools.cache
        def make_fingerprint(manifest: Manifest) -> Fingerprint:
            fingerprint = Fingerprint(*self._inputs)
            fingerprint.add_members([(fingerprint.classes[i], name) for i, name in manifest])
            return fingerprint

        entry = cache.load_entry(key, lambda manifest: make_fingerprint(manifest).get_digest())
        if entry is None or not self._link(entry[1]):
            return False
        self._fingerprint = make_fingerprint(entry[0])
        return True

    def _compile(
        self,
        key: str | None,
        function: KernelFunction,
        layout: Layout,
        model_layout: Layout,
        args: tuple[object, ...],
    ) -> None:
        from abm_swim.compiler import build, constants  # not needed on a cache hit

        code, tracker = build.compile_kernel(function, layout, model_layout, args)
        fingerprint, classes = self._fingerprint, self._fingerprint.classes[:]
        manifest = tuple(sorted((classes.index(c), n) for c, n in tracker.members if c in classes))
        fingerprint.add_members([(classes[index], name) for index, name in manifest])
        is_complete = tracker.members <= fingerprint.tracker.members
        fingerprint.add_members(tracker.members - fingerprint.tracker.members)
        if isinstance(code, NotCompilable):
            self.failure = code
        elif not self._link(code):
            self.failure = NotCompilable("", 0, "it calls a function that cannot be linked")
        elif key and is_complete and tracker.is_cacheable:
            has_opaque_constant = any(map(constants.has_numba_type, fingerprint.opaque_values))
            if not has_opaque_constant and cache.get_environment_digest():
                cache.save_entry(key, fingerprint.get_digest(), manifest, code)

    def _link(self, code: MachineCode) -> bool:
        if entry_point := link_machine_code(code):
            self._entry_point, self._vectorised_loops = entry_point, code.vectorised_loops
        return entry_point is not None

    def __call__(
        self,
        store: Store,
        model_data: np.ndarray,
        args: tuple[object, ...],
        threads: int = 1,
        together: bool = False,
        count: int | None = None,
    ) -> int:
        """Run the kernel on the rows of `store`.

        Args:
            store: The lanes.
            model_data: The model's packed values.
            args: The function's remaining arguments.
            threads: The maximum number of threads.
            together: Pass all lanes in one call, because they depend on each other. Otherwise
                each call receives one block.
            count: The number of leading rows to run; by default all.

        Returns:
            The largest result of the calls.
        """
        data, count = store.data, store.count if count is None else count
        try:
            if threads == 1 or together or count <= LANES:
                lanes_per_call = max(count, 1) if together else LANES
                return self._entry_point(data, model_data, 0, count, lanes_per_call, args)
            return self._run_on_threads(data, model_data, args, threads, count)
        except ProxyException as proxy:
            error = self._fingerprint.exception_classes[proxy.args[0]](*proxy.args[1:])
            raise error.with_traceback(proxy.__traceback__) from None

    def _run_on_threads(
        self,
        data: np.ndarray,
        model_data: np.ndarray,
        args: tuple[object, ...],
        threads: int,
        count: int,
    ) -> int:
        block_count = -(-count // LANES)
        chunk_count = min(block_count, CHUNKS_PER_THREAD * threads)
        bounds = [
            min(count, block_count * i // chunk_count * LANES) for i in range(chunk_count + 1)
        ]
        chunks = iter(list(itertools.pairwise(bounds)))

        def run_chunks(thread_index: int) -> int:
            results = [self._entry_point(data, model_data, *rows, LANES, args) for rows in chunks]
            return max(results, default=0)

        return max(map_threads(run_chunks, min(threads, chunk_count)))

    def vectorised(self, name: str) -> bool:
        """Return whether LLVM vectorised `map_lanes` over the function with this `name`."""
        return name in self._vectorised_loops


def map_threads(function: Callable[[int], int], thread_count: int) -> list[int]:
    """Return the results of `function(thread_index)`. The calling thread has index 0."""
    pool = _get_thread_pool(os.getpid())
    futures = [pool.submit(function, index) for index in range(1, thread_count)]
    try:
        result = function(0)
    finally:  # no thread may write to the store after this call, even on KeyboardInterrupt
        concurrent.futures.wait(futures)
    return [result, *[future.result() for future in futures]]


@functools.cache
def _get_thread_pool(process_id: int) -> concurrent.futures.ThreadPoolExecutor:
    """Return one pool per process, because a forked child has none of its parent's threads."""
    return concurrent.futures.ThreadPoolExecutor(os.cpu_count(), "abm_swim")


_kernels: dict[tuple[object, ...], Kernel] = {}


def get_kernel(
    function: KernelFunction,
    layout: Layout,
    model_layout: Layout,
    args: tuple[object, ...],
    announce: Callable[[], None] = lambda: None,
) -> Kernel:
    """Return a current kernel from memory, from the cache or from the compiler; see `Kernel`."""
    key = (function, layout, model_layout, numba.typeof(args))
    kernel = _kernels.get(key)
    if kernel is None or not kernel.dependencies.is_current():
        kernel = _kernels[key] = Kernel(function, layout, model_layout, args, announce)
    return kernel
