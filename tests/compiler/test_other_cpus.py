"""The compiler emits different code with and without AVX-512. These tests cover the other case."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from abm_swim.compiler import loops

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+sse4.2"}
AVX512 = {
    "NUMBA_CPU_NAME": "skylake-avx512",
    "NUMBA_CPU_FEATURES": AVX2["NUMBA_CPU_FEATURES"] + ",+avx512f,+avx512dq,+avx512vl,+avx512bw",
}
COMPILE_ONLY = """
import abm_swim as sw
from abm_swim.compiler import loops
model = sw.SwimModel(sw.Periodic(6, 6), {"flow": sw.TaylorGreen()})
sw.GyrotacticSwimmer(model, learner=sw.QLearner())
model.prepare()
kernel = model.populations[0].get_kernel()
assert loops.HAS_AVX512
assert all(map(kernel.vectorised, ["integrate_substep", "take_reading", "choose_from_table"]))
"""
TESTS = [
    "simulation/test_model.py::test_python_and_compiled_runs_agree",
    "compiler/test_maths.py",
    "compiler/test_python_equivalence.py::test_checks_keep_a_loop_vectorised",
    "fields/test_gridded_motion.py::test_fast_swimmers_never_enter_or_cross_a_block_of_nan",
]


@pytest.mark.slow
@pytest.mark.skipif(not loops.HAS_AVX512, reason="every test here already runs without AVX-512")
def test_code_for_avx2_is_correct_and_vectorised():
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS],
        cwd=Path(__file__).parent.parent,
        env=os.environ | AVX2,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stdout


@pytest.mark.slow
@pytest.mark.skipif(not loops.HAS_ONLY_AVX2, reason="it is for x86 machines without AVX-512")
def test_code_for_avx512_compiles_and_is_vectorised():
    process = subprocess.run(
        [sys.executable, "-c", COMPILE_ONLY],
        env=os.environ | AVX512,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr
