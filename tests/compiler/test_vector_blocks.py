"""Guards and scheduling change no value that a vectorised loop computes."""

import math
import operator
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_swim.compiler.contraction import fuse_multiply_adds
from abm_swim.compiler.guards import Guard, find_best_guard
from abm_swim.compiler.instructions import VALUE, parse_instruction
from abm_swim.compiler.kernel import get_kernel
from abm_swim.compiler.masks import FALSE, TRUE, fold_masks, infer_masks
from abm_swim.compiler.scheduling import schedule_instructions
from abm_swim.engine.lanes import map_lanes
from abm_swim.engine.layout import get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.engine.store import Store
from abm_swim.engine.stream import Stream

VECTOR = "<8 x double>"
TEMPLATES = {name: f"{name} <8 x i1> {{}}, {{}}" for name in ("and", "or", "xor")}
TEMPLATES["select"] = "select <8 x i1> {}, <8 x i1> {}, <8 x i1> {}"
OPERATIONS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "bitcast": bool}
OPERATIONS["select"] = lambda mask, if_true, if_false: if_true if mask else if_false


def parse_block(*lines):
    return [parse_instruction(f"  {line}") for line in lines]


def make_chain(name, length):
    return [f"%{name}{i + 1} = fdiv {VECTOR} %{name}{i}, %{name}{i}" for i in range(length)]


@pytest.mark.parametrize("has_avx512", [False, True])
def test_independent_chains_are_interleaved(has_avx512):
    block = parse_block(*make_chain("a", 3), *make_chain("b", 3))
    names = [i.name for i in schedule_instructions(block, has_avx512)]
    assert names == ["%a1", "%b1", "%a2", "%b2", "%a3", "%b3"]


def interpret_block(block):
    """Return the final memory, as expressions. `%q` points to the same address as `%p`."""
    values, memory = {"%p": 0, "%q": 0, "%v0": "input"}, {}
    for instruction in block:
        operands = [values[name] for name in instruction.operands]
        if instruction.operation == "store":
            memory[operands[1]] = operands[0]
        elif instruction.operation == "load":
            values[instruction.name] = memory.get(operands[0], operands[0])
        elif instruction.operation == "getelementptr":
            values[instruction.name] = operands[0] + int(instruction.text.split()[-1])
        else:
            values[instruction.name] = hash((instruction.operation, *operands))
    return memory


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["load", "store", "fadd", "fdiv"]),
            st.sampled_from(["%p", "%q", "%p1", "%q1"]),
            st.integers(0, 100),
        ),
        min_size=10,
        max_size=40,
    ),
    st.booleans(),
)
def test_scheduling_preserves_what_a_block_stores(steps, has_avx512):
    lines = [f"%{name}1 = getelementptr i8, ptr %{name}, i64 512" for name in "pq"]
    value_count = 1
    for operation, pointer, choice in steps:
        operand = f"%v{choice % value_count}"
        if operation == "store":
            lines.append(f"store {VECTOR} {operand}, ptr {pointer}, align 8")
            continue
        operands = f", ptr {pointer}, align 8" if operation == "load" else f" {operand}, %v0"
        lines.append(f"%v{value_count} = {operation} {VECTOR}{operands}")
        value_count += 1
    block = parse_block(*lines)
    scheduled = schedule_instructions(block, has_avx512)
    assert sorted(scheduled) == sorted(block)
    assert interpret_block(scheduled) == interpret_block(block)


def test_a_region_has_only_values_that_one_arm_uses():
    select = f"%c = select <8 x i1> %m, {VECTOR} %x, {VECTOR} %a9"
    block = parse_block(*make_chain("a", 9), select)
    guard = find_best_guard(block, {"%c", "%a1"}, ())
    assert guard == Guard("%m", 8, False)
    assert find_best_guard(block, {"%c"}, [guard]) is None
    assert find_best_guard(block, {"%c", "%a9"}, ()) is None
    assert [i.name for i in fold_masks(block, {"%m": TRUE}, {"%c", "%a1"})] == ["%a1", "%c"]


def evaluate_masks(block, inputs):
    """Return every value of a block of logical operations on one lane."""
    values = inputs | {TRUE: True, FALSE: False}
    for instruction in block:
        operands = [values[name] for name in re.findall(VALUE, instruction.text.split(" = ")[1])]
        values[instruction.name] = OPERATIONS[instruction.operation](*operands)
    return values


@given(
    st.lists(
        st.tuples(st.sampled_from(list(TEMPLATES)), *[st.integers(0, 100)] * 3),
        min_size=3,
        max_size=12,
    ),
    st.tuples(*[st.booleans()] * 3),
    st.integers(0, 100),
)
def test_folding_the_true_value_of_a_mask_changes_no_other_mask(steps, input_values, choice):
    inputs = dict(zip(["%a", "%b", "%c"], input_values, strict=True))
    operands, definitions = [TRUE, FALSE, *inputs], {}
    for operation, *choices in steps:
        name, chosen = f"%m{len(operands)}", [operands[i % len(operands)] for i in choices]
        definitions[name] = f"{name} = {TEMPLATES[operation].format(*chosen)}"
        operands.append(name)
    block, mask = parse_block(*definitions.values()), list(definitions)[choice % len(steps)]
    expected = evaluate_masks(block, inputs)
    constants = infer_masks(definitions, mask, expected[mask])
    assert all(expected[name] == (constant == TRUE) for name, constant in constants.items())
    assert evaluate_masks(fold_masks(block, constants, definitions), inputs) == expected


def test_a_true_conjunction_determines_its_operands_and_a_false_one_does_not():
    definitions = {
        "%m": "%m = " + TEMPLATES["select"].format("%a", "%n", FALSE),
        "%n": "%n = " + TEMPLATES["xor"].format("%b", TRUE),
    }
    assert infer_masks(definitions, "%m", True) == {"%m": TRUE, "%a": TRUE, "%n": TRUE, "%b": FALSE}
    assert infer_masks(definitions, "%m", False) == {"%m": FALSE}


def test_a_product_with_one_use_is_fused_and_flags_are_dropped():
    block = parse_block(
        f"%p = fmul contract {VECTOR} %a, %b",
        f"%q = fmul reassoc nsz contract {VECTOR} %a, %c",
        f"%r = fsub contract {VECTOR} %q, %p",
        f"%s = fmul {VECTOR} %r, %r",
        f"%t = fadd contract {VECTOR} %s, %q",
    )
    assert [i.text.replace(f"{VECTOR} ", "").strip() for i in fuse_multiply_adds(block, ())] == [
        "%q = fmul %a, %c",
        "%negated.2 = fneg %a",
        "%r = call @llvm.fma.v8f64(%negated.2, %b, %q)",
        "%s = fmul %r, %r",
        "%t = fadd %s, %q",
    ]


class EmptyModel(Part):
    _is_model_level = True


class Particle(Part):
    rng: Stream = Stream()
    is_active: bool = True
    noise: float = 0.0
    value: float = 1.0


def perturb_particle(particle):
    if particle.is_active:
        particle.value = math.sin(particle.value) + math.exp(-particle.value)
        if particle.noise > 0:
            particle.value += particle.noise * particle.rng.normal()


def perturb_particles(lanes):
    return map_lanes(perturb_particle, lanes)


@pytest.mark.parametrize("active_fraction", [0, 0.05, 0.9, 1])
@pytest.mark.parametrize("noisy_fraction", [0, 0.05, 0.9, 1])
def test_every_version_of_a_guarded_loop_agrees_with_python(active_fraction, noisy_fraction):
    rng, count, model = np.random.default_rng(0), 300, EmptyModel()
    compiled = Store(Particle(), lambda name: model)
    compiled.fill(compiled.grow(count), Particle())
    compiled.set("is_active", rng.random(count) < active_fraction)
    compiled.set("noise", rng.random(count) < noisy_fraction)
    compiled.set("rng._a", rng.integers(2**63, size=count))
    python, particle = compiled.subset(np.arange(count)), Particle()
    kernel = get_kernel(perturb_particles, compiled.layout, get_layout(model), ())
    kernel(compiled, pack_values(model, get_layout(model)), ())
    assert kernel.vectorised("perturb_particle")
    for row in range(count):
        python.bind(particle, row)
        perturb_particle(particle)
    assert compiled.get("value") == pytest.approx(python.get("value"), abs=1e-12)
    assert np.array_equal(compiled.get("rng._count"), python.get("rng._count"))


def test_a_swimmer_is_unaffected_by_the_branches_of_its_neighbors(make_taylor_green_model):
    positions = []
    for neighbor_diffusivity in (0.0, 0.1):
        model = make_taylor_green_model(16, diffusivity=0, rotational_diffusivity=0)
        model.agents[1].diffusivity = neighbor_diffusivity
        model.advance(2000)
        positions.append(model.agents[0].position)
    assert positions[0] == positions[1]
