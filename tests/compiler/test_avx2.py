"""The replacements of gathers and conversions give NumPy's values."""

import ctypes
import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from abm_swim.compiler.avx2 import replace_slow_instructions
from abm_swim.compiler.masks import TRUE

GATHER = (
    "call <8 x double> @llvm.masked.gather.v8f64.v8p0"
    "(<8 x ptr> align 8 {}, <8 x i1> {}, <8 x double> poison)"
)


def compile_lines(*lines):
    """Return a function of the arrays `%a`, `%b` and `%result`, with the replacements applied."""
    body = "".join(f"  {line}\n" for line in lines)
    text = f"define void @run(ptr %a, ptr %b, ptr %result) {{\nentry:\n{body}  ret void\n}}"
    text = replace_slow_instructions(text)
    assert not re.search("masked.gather|sitofp|fptosi", text)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), target)
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(engine.get_function_address("run"))
    return lambda *arrays, engine=engine: function(*[getattr(a, "ctypes", a) for a in arrays])


def compile_conversion(operation, source, target):
    return compile_lines(
        f"%x = load <8 x {source}>, ptr %a, align 8",
        f"%y = {operation} <8 x {source}> %x to <8 x {target}>",
        f"store <8 x {target}> %y, ptr %result, align 8",
    )


def compile_gathers(mask):
    """Gather `a[b]`, `a[b + 1]` and `a[b + 3]`; `b[8:]` enables the lanes."""
    lines = [
        "%indices = load <8 x i64>, ptr %b, align 8",
        "%flags.address = getelementptr i64, ptr %b, i64 8",
        "%flags = load <8 x i64>, ptr %flags.address, align 8",
        "%mask = icmp ne <8 x i64> %flags, zeroinitializer",
        "%p0 = getelementptr double, ptr %a, <8 x i64> %indices",
        "%p1 = getelementptr i8, <8 x ptr> %p0, i64 8",
        "%p2 = getelementptr i8, <8 x ptr> %p0, i64 24",
        *[f"%v{row} = " + GATHER.format(f"%p{row}", mask) for row in (1, 0, 2)],
    ]
    for row in range(3):
        lines.append(f"%r{row} = getelementptr double, ptr %result, i64 {8 * row}")
        lines.append(f"store <8 x double> %v{row}, ptr %r{row}, align 8")
    return compile_lines(*lines)


@pytest.fixture(scope="module")
def functions():
    return {
        "to_float": compile_conversion("sitofp", "i64", "double"),
        "to_integer": compile_conversion("fptosi", "double", "i64"),
        "masked": compile_gathers("%mask"),
        "unmasked": compile_gathers(TRUE),
    }


def make_vectors(elements):
    return st.lists(elements, min_size=8, max_size=8)


@given(make_vectors(st.integers(-(2**63), 2**63 - 1)))
@example([0, -1, 2**31, -(2**32), 2**53 + 1, 2**53 + 3, -(2**63), 2**63 - 1])
def test_integers_round_to_the_nearest_float(functions, values):
    result = np.zeros(8)
    functions["to_float"](np.array(values), None, result)
    assert result.tobytes() == np.array([float(value) for value in values]).tobytes()


@given(make_vectors(st.floats(-(2.0**63), 2.0**63, exclude_max=True)))
@example([-0.9, 0.5, -1.5, 2.0**31, -(2.0**31) - 0.5, 2.0**52 - 0.5, -(2.0**63), 2.0**63 - 1024])
def test_floats_are_truncated_to_integers(functions, values):
    result = np.zeros(8, dtype=np.int64)
    functions["to_integer"](np.array(values), None, result)
    assert result.tolist() == [int(value) for value in values]


@given(make_vectors(st.integers(0, 96)), make_vectors(st.booleans()))
@example([5] * 8, [False] * 8)
def test_a_gather_reads_only_the_addresses_of_enabled_lanes(functions, indices, flags):
    table, result, indices = np.arange(100.0), np.zeros((3, 8)), np.array(indices)
    expected = table[indices + np.array([[0], [1], [3]])]
    functions["unmasked"](table, np.concatenate([indices, flags]), result)
    assert np.array_equal(result, expected)
    # Index 0 of this array is not mapped, and nor is the element of a disabled lane.
    shifted = np.where(flags, indices + table.ctypes.data // 8, 1)
    functions["masked"](None, np.concatenate([shifted, flags]), result)
    assert np.array_equal(result[:, flags], expected[:, flags])
