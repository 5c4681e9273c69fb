"""The kernel cache, across processes: hits, invalidation, damaged entries and the size limit."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.extending import register_jitable

import abm_swim as sw
from abm_swim.compiler import cache
from abm_swim.compiler.kernel import Kernel
from abm_swim.engine.layout import get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.engine.store import Store

TIMEOUT = 300  # seconds

# One process runs a small kernel for each kind of dependency, which is faster than a process each.
SOURCES = {
    "helpers.py": """
from abm_swim.engine.part import Part
CONSTANT = 1.0
def get_value(): return 1.0
def get_constant(): return CONSTANT
class Parent(Part):
    result: float = 0.0
    def get_inherited(self): return 1.0
    def get_overridden(self): return 1.0
""",
    "main.py": """
import enum, json, sys, traceback
import numpy as np
import abm_swim as sw, helpers
from abm_swim.compiler.kernel import Kernel
from abm_swim.engine.layout import get_layout
from abm_swim.engine.store import Store
GLOBAL, ARRAY, NESTED = 1.0, np.array([1.0]), (0, (np.ones(1),))
class Level(enum.IntEnum): LOW = 1
class CustomError(Exception): pass
class Child(helpers.Parent):
    factor = 1.0
    def get_super(self): return super().get_overridden()
    # new method
def get_default(x=1.0): return x
def make_closure(x): return lambda: x
closure = make_closure(1.0)
def read_helper_function(p): return helpers.get_value()
def read_helper_global(p): return helpers.get_constant()
def read_global(p): return GLOBAL
def read_array(p): return ARRAY[0]
def read_nested_array(p): return NESTED[1][0][0]
def read_parent_method(p): return p.get_super()
def read_new_override(p): return p.get_inherited()
def read_class_constant(p): return p.factor
def read_default(p): return get_default()
def read_closure(p): return closure()
def read_enum(p): return Level.LOW.value
def read_unchanged(p): return 1.0
def read_static_error(p):
    if p.result == 0: raise CustomError("static")
    return 1.0
def read_dynamic_error(p):
    if p.result == 0: raise CustomError("dynamic", p.result)
    return 1.0
def read_deferred_error(p): return 1 / p.result
def read_index_error(p): return np.zeros(2)[int(p.result) + 2]
def make_entry(read):
    def store_value(p): p.result = read(p)
    def run(lanes):
        store_value(lanes[0])
        return 0
    return run
report = {"values": {}, "compiled": []}
for name, read in [(n[5:], f) for n, f in globals().items() if n.startswith("read_")]:
    if sys.argv[1:] and name not in sys.argv:
        continue
    store = Store(Child(), None)
    store.grow(1)
    announce = lambda: report["compiled"].append(name)
    kernel = Kernel(make_entry(read), store.layout, get_layout(sw.Ball()), (), announce)
    assert not kernel.failure, kernel.failure
    try:
        kernel(store, np.zeros(8), ())
        report["values"][name] = store.get("result")[0]
    except (CustomError, ZeroDivisionError, IndexError) as error:
        report["values"][name] = repr(error)
print(json.dumps(report))
""",
}
EDITS = {
    "helper_function": ("get_value(): return 1.0", "get_value(): return 2.0"),
    "helper_global": ("CONSTANT = 1.0", "CONSTANT = 2.0"),
    "global": ("NESTED = 1.0", "NESTED = 2.0"),
    "array": ("np.array([1.0])", "np.array([2.0])"),
    "nested_array": ("np.ones(1)", "2 * np.ones(1)"),
    "parent_method": ("get_overridden(self): return 1.0", "get_overridden(self): return 2.0"),
    "new_override": ("# new method", "def get_inherited(self): return 2.0"),
    "class_constant": ("factor = 1.0", "factor = 2.0"),
    "default": ("x=1.0", "x=2.0"),
    "closure": ("make_closure(1.0)", "make_closure(2.0)"),
    "enum": ("LOW = 1", "LOW = 2"),
}
ERRORS = {
    "static_error": "CustomError('static')",
    "dynamic_error": "CustomError('dynamic', 0.0)",
    "deferred_error": "ZeroDivisionError('division by zero')",
    "index_error": "IndexError('index is out of bounds')",
}


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ABM_SWIM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # an edit may keep a file's size and mtime
    monkeypatch.chdir(tmp_path)
    for name, source in SOURCES.items():
        Path(name).write_text(source)
    return tmp_path / "cache" / "kernels"


def run_python(*args):
    process = subprocess.run(
        [sys.executable, *args], capture_output=True, text=True, timeout=TIMEOUT
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.mark.slow
def test_second_process_compiles_only_kernels_whose_dependencies_changed(cache_directory):
    expected = dict.fromkeys([*EDITS, "unchanged"], 1.0) | ERRORS
    assert run_python("main.py") == {"values": expected, "compiled": [*expected]}
    assert run_python("main.py") == {"values": expected, "compiled": []}
    for name, source in SOURCES.items():
        for old, new in EDITS.values():
            source = source.replace(old, new)
        Path(name).write_text(source)
    expected |= dict.fromkeys(EDITS, 2.0)
    assert run_python("main.py") == {"values": expected, "compiled": [*EDITS]}


@pytest.mark.slow
def test_concurrent_processes_share_an_entry_that_another_version_ignores(cache_directory):
    command = [sys.executable, "main.py", "global"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    for process in processes:
        assert json.loads(process.communicate(timeout=TIMEOUT)[0])["values"] == {"global": 1}
    assert len(list(cache_directory.iterdir())) == 1
    assert run_python("main.py", "global")["compiled"] == []
    upgrade = "import llvmlite, numba; llvmlite.__version__ += '.1'"  # replaces an empty line
    Path("main.py").write_text(upgrade + SOURCES["main.py"])
    assert run_python("main.py", "global")["compiled"] == ["global"]


SCENARIO = """
import math
import abm_swim as sw
class Cell(sw.Swimmer):
    food: sw.Field
    sensor = sw.Sensor({"position.x": [0.0]})
    def velocity(self): return super().velocity() * self.sample(self.food)
class Parameters(sw.Parameters):
    speed: float = 1.0
def build(p):
    food = sw.FunctionField(lambda position, time, level: level + math.sin(position.y), level=2.0)
    model = sw.SwimModel(sw.Domain(10, 10), {"food": food}, dt=0.1, rng=p.seed, threads=1)
    Cell.create_agents(model, 2, speed=p.speed, position=(0, 0), heading=(1, 0))
    return model
def phases(p): return {"evaluation": sw.Evaluate(1.0)}
def measure(p, results): return {"speed_squared": p.speed**2}
if __name__ == "__main__":
    model = build(Parameters())
    model.advance(10)
    print([model.compiled and model.agents[0].position.x])
"""
FRONT_ENDS = """
import sys
import abm_swim as sw
from abm_swim.viewer.session import Session
if __name__ == "__main__":
    session = Session("scenario.py", {})
    for commands in ([], [{"command": "step"}], []):
        request = {"commands": commands, "setup_version": session.setup_version}
        reply, _ = session.process_request(request, ())
        assert "error" not in reply, reply
    assert "abm_swim.compiler.kernel" in sys.modules
    assert "abm_swim.compiler.build" not in sys.modules
    sweep = sw.sweep("scenario.py", {"speed": [1, 2]}, "sweep", workers=2)
    assert sweep.failures.empty, sweep.failures.to_dict()
    print(len(sweep.table))
"""


@pytest.mark.slow
def test_script_viewer_and_sweep_workers_share_one_entry(cache_directory):
    Path("scenario.py").write_text(SCENARIO)
    Path("front_ends.py").write_text(FRONT_ENDS)
    assert run_python("scenario.py") == [pytest.approx(2)]
    (entry,) = cache_directory.iterdir()
    os.link(entry, "original")  # saving the entry again would replace the file
    assert run_python("front_ends.py") == 2
    assert entry.samefile("original")
    assert list(cache_directory.iterdir()) == [entry]


class Output(Part):
    result: float = 0.0


def run_kernel(read_value):
    """Return the compiled result of `read_value()`, and whether it was a cache hit."""

    def run(lanes):
        lanes[0].result = read_value()
        return 0

    store, compilations, model_part = Store(Output(), None), [], sw.Ball()
    store.grow(1)
    kernel = Kernel(run, store.layout, get_layout(model_part), (), lambda: compilations.append(1))
    kernel(store, pack_values(model_part, get_layout(model_part)), ())
    return store.get("result")[0], not compilations


def make_constant_function(value):
    return lambda: value


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:],
    ],
    ids=["empty", "truncated", "flipped bit"],
)
def test_damaged_entry_is_replaced(cache_directory, damage):
    read_value = make_constant_function(3.0)
    assert run_kernel(read_value) == (3, False)
    (entry,) = cache_directory.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run_kernel(read_value) for _ in range(2)] == [(3, False), (3, True)]


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC], ids=["read-only", "full"])
def test_failed_write_leaves_the_cache_usable(cache_directory, monkeypatch, code):
    def write_partially(path, data):
        if code == errno.ENOSPC:
            path.write_text("partial")
        raise OSError(code, os.strerror(code))

    run_kernel(make_constant_function(3.0))
    entries = list(cache_directory.iterdir())
    monkeypatch.setattr(Path, "write_bytes", write_partially)  # root ignores permissions
    assert run_kernel(make_constant_function(4.0)) == (4, False)
    assert run_kernel(make_constant_function(3.0)) == (3, True)
    assert list(cache_directory.iterdir()) == entries


def test_unusable_or_shared_directory_is_not_used(cache_directory, monkeypatch):
    read_value = make_constant_function(3.0)
    run_kernel(read_value)
    assert cache_directory.stat().st_mode & 0o777 == 0o700
    cache_directory.chmod(0o777)
    assert run_kernel(read_value) == (3, False)
    monkeypatch.setenv("ABM_SWIM_CACHE_DIR", "main.py")  # a file
    assert run_kernel(read_value) == (3, False)


def test_least_recently_used_entry_is_evicted(cache_directory, monkeypatch):
    first, second, third = map(make_constant_function, (1.0, 2.0, 3.0))
    run_kernel(first)
    (entry,) = cache_directory.iterdir()
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2.5 * entry.stat().st_size)
    hits = [run_kernel(function)[1] for function in (second, first, third, first, third, second)]
    assert hits == [False, True, False, True, True, False]
    assert len(list(cache_directory.iterdir())) == 2


LARGE_ARRAY = np.ones(2**18)  # numba refers to an array of over 1 MB by its address


@register_jitable
def get_overloaded_value():
    return 1.0


@pytest.mark.parametrize("read_value", [lambda: LARGE_ARRAY[0], lambda: get_overloaded_value()])
def test_kernel_with_an_unhashable_dependency_is_not_cached(cache_directory, read_value):
    assert run_kernel(read_value) == (1, False)
    assert not list(cache_directory.iterdir())


def test_source_modified_after_import_disables_the_cache(cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "IMPORT_TIME", 0)
    assert run_kernel(make_constant_function(3.0)) == (3, False)
    assert not cache_directory.exists()


def test_numba_disable_jit_runs_in_python(cache_directory, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    Path("scenario.py").write_text(SCENARIO.replace("model.compiled and", "not model.compiled and"))
    assert run_python("scenario.py") == [pytest.approx(2)]
