"""Replacements for vector instructions that are slow without AVX-512. None changes a value."""

import itertools
import re
from collections.abc import Iterator

from abm_swim.compiler.gathers import SCRATCH_DECLARATION, replace_gathers
from abm_swim.compiler.instructions import BLOCK, LOCAL_NAME, get_definitions

_NAME = LOCAL_NAME.pattern
_STORE = re.compile(rf"  store <\d+ x \w+> ({_NAME}),")
_CONVERSION = re.compile(
    rf"  ({_NAME}) = (sitofp|uitofp nneg|fptosi) <(\d+) x (?:i64|double)> ({_NAME}) "
    r"to <\d+ x (?:double|i64)>$"
)
# LLVM would convert one lane at a time. Here the halves of the integer become the mantissas of
# 2⁵² + low and 2⁸⁴ + 2⁶³ + 2³² high, and only the last sum rounds.
_TO_FLOAT = """\
  {new}.0 = and {integers} {value}, splat (i64 u0xFFFFFFFF)
  {new}.1 = or {integers} {new}.0, splat (i64 u0x4330000000000000)
  {new}.low = bitcast {integers} {new}.1 to {floats}
  {new}.2 = lshr {integers} {value}, splat (i64 32)
  {new}.3 = xor {integers} {new}.2, splat (i64 u0x4530000080000000)
  {new}.high = bitcast {integers} {new}.3 to {floats}
  {new}.4 = fsub {floats} {new}.high, splat (double 0x4530000080100000)
  {name} = fadd {floats} {new}.4, {new}.low"""
# The halves are the low bits of 1.5 × 2⁸⁴ + 2³² high and of 1.5 × 2⁵² + low.
_TO_INTEGER = """\
  {new}.0 = call {floats} @llvm.trunc.v{width}f64({floats} {value})
  {new}.high = fadd {floats} {new}.0, splat (double 0x4538000000000000)
  {new}.1 = fsub {floats} {new}.high, splat (double 0x4538000000180000)
  {new}.2 = fsub {floats} {new}.0, {new}.1
  {new}.low = bitcast {floats} {new}.2 to {integers}
  {new}.3 = bitcast {floats} {new}.high to {integers}
  {new}.4 = shl {integers} {new}.3, splat (i64 32)
  {new}.5 = add {integers} {new}.4, {new}.low
  {name} = sub {integers} {new}.5, splat (i64 u0x4338000000000000)"""


def replace_slow_instructions(function: str) -> str:
    """Return the text of an optimised function with faster gathers, stores and conversions."""
    definitions = get_definitions(function)
    new_names = (f"%avx2.{index}" for index in itertools.count())

    def rewrite_block(match: re.Match[str]) -> str:
        lines = replace_gathers(match[2].splitlines(), definitions, new_names)
        lines = [_replace_instruction(line, definitions, new_names) for line in lines]
        return "\n".join([f"{match[1]}:", *lines, ""])

    header, entry_label, body = BLOCK.sub(rewrite_block, function).split("\n", 2)
    return "\n".join([header, entry_label, SCRATCH_DECLARATION, body])


def _replace_instruction(line: str, definitions: dict[str, str], new_names: Iterator[str]) -> str:
    if match := _CONVERSION.match(line):
        name, operation, width, value = match.groups()
        types = {"integers": f"<{width} x i64>", "floats": f"<{width} x double>"}
        template = _TO_INTEGER if operation == "fptosi" else _TO_FLOAT
        return template.format(name=name, value=value, new=next(new_names), width=width, **types)
    if (match := _STORE.match(line)) and " = select " in definitions.get(match[1], ""):
        # LLVM would merge the load, the select and the store into a microcoded masked store.
        return line.replace("store", "store volatile", 1)
    return line
