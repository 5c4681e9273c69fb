"""Gathers from one array as ordinary loads, which is faster where gathers are microcoded.

Gathers that share a vector of indices, as the corners of a grid's cell do, move it to the integer
registers once. Two adjacent elements, such as the components of a velocity, take one load.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from abm_swim.compiler.instructions import LOCAL_NAME, VALUE, parse_instruction
from abm_swim.compiler.masks import TRUE

MIN_GATHERS_PER_INDEX = 3  # with fewer, moving the indices costs as much as the loads save
_NAME = LOCAL_NAME.pattern
_GATHER = re.compile(
    rf"  ({_NAME}) = .*@llvm\.masked\.gather\.v(\d+)f64[\w.]*\(<\d+ x ptr> [\w ]*({_NAME}), "
    rf"<\d+ x i1> ({VALUE}), <\d+ x double> poison\)"
)
_OFFSET = re.compile(rf"= getelementptr [\w ]*i8, <\d+ x ptr> ({_NAME}), i64 (\d+)$")
_ELEMENTS = re.compile(rf"= getelementptr [\w ]*(double|i8), ptr ({_NAME}), <\d+ x i64> ({_NAME})$")
# It holds a vector of indices and then a 0, and is the array of a gather with no enabled lane.
SCRATCH, SCRATCH_BYTES = "%gather.scratch", 256
SCRATCH_DECLARATION = f"  {SCRATCH} = alloca [{SCRATCH_BYTES} x i8], align 64"


class Source(NamedTuple):
    """The elements `array[indices]` of the `width` lanes that `mask` enables."""

    element_type: str
    array: str
    indices: str
    mask: str
    width: int


type Results = dict[int, list[str]]  # the names of gathered values, by byte offset from a `Source`


def replace_gathers(
    lines: list[str], definitions: Mapping[str, str], new_names: Iterator[str]
) -> list[str]:
    """Replace the gathers of a basic block that share indices, and read one array for all lanes.

    Args:
        lines: The instructions of the block.
        definitions: The line that defines each name in the function.
        new_names: Yields unused local names.

    Returns:
        Instructions that read no other addresses, apart from `SCRATCH`.
    """
    items: list[str | tuple[Source, Results]] = []
    groups: dict[Source, Results] = {}
    gathers = [_parse_gather(line, definitions) for line in lines]
    use_counts = Counter(gather[1].indices for gather in gathers if gather)
    for line, gather in zip(lines, gathers, strict=True):
        if gather and use_counts[gather[1].indices] >= MIN_GATHERS_PER_INDEX:
            name, source, offset = gather
            if source not in groups:
                items.append((source, groups.setdefault(source, {})))
            groups[source].setdefault(offset, []).append(name)
            continue
        items.append(line)
        if groups and parse_instruction(line).has_side_effects:  # no load may move before it
            groups = {}
    emitter = _LoadEmitter(new_names)
    for item in items:
        if isinstance(item, str):
            emitter.lines.append(item)
        else:
            emitter.emit_loads(*item)
    return emitter.lines


def _parse_gather(line: str, definitions: Mapping[str, str]) -> tuple[str, Source, int] | None:
    if not (gather := _GATHER.match(line)):
        return None
    name, width, pointers, mask = gather.groups()
    shifted = _OFFSET.search(definitions.get(pointers, ""))
    pointers, offset = (shifted[1], int(shifted[2])) if shifted else (pointers, 0)
    elements = _ELEMENTS.search(definitions.get(pointers, ""))
    if not elements or offset + 8 > SCRATCH_BYTES:
        return None
    return name, Source(elements[1], elements[2], elements[3], mask, int(width)), offset


class _LoadEmitter:
    """Collects the `lines` of one basic block."""

    def __init__(self, new_names: Iterator[str]) -> None:
        self.new_names = new_names
        self.lines: list[str] = []
        self.scalar_indices: dict[tuple[str, str], list[str]] = {}

    def emit_loads(self, source: Source, results: Results) -> None:
        """Define each name in `results` as the vector of its elements."""
        width, array, vector = source.width, source.array, f"<{source.width} x double>"
        if (key := (source.indices, source.mask)) not in self.scalar_indices:
            self.scalar_indices[key] = self._emit_scalar_indices(source)
        if source.mask != TRUE:
            is_used = self._emit(f"icmp ne i{width} {self._emit_mask_bits(source)}, 0")
            array = self._emit(f"select i1 {is_used}, ptr {array}, ptr {SCRATCH}")
        addresses = [
            self._emit(f"getelementptr {source.element_type}, ptr {array}, i64 {index}")
            for index in self.scalar_indices[key]
        ]
        values: dict[int, str] = {}
        for offset in sorted(results):
            if offset in values:
                continue
            count = 2 if offset + 8 in results else 1
            rows = [self._emit_load(address, offset, count) for address in addresses]
            for column, value in enumerate(self._emit_transpose(rows, count)):
                values[offset + 8 * column] = value
        for offset, names in results.items():
            self.lines += [f"  {n} = bitcast {vector} {values[offset]} to {vector}" for n in names]

    def _emit(self, expression: str) -> str:
        self.lines.append(f"  {(name := next(self.new_names))} = {expression}")
        return name

    def _emit_mask_bits(self, source: Source) -> str:
        return self._emit(f"bitcast <{source.width} x i1> {source.mask} to i{source.width}")

    def _emit_scalar_indices(self, source: Source) -> list[str]:
        """Return each lane's index. A disabled lane, whose own may be invalid, gets another's."""
        width, bits_type = source.width, f"i{source.width}"
        lanes = [str(lane) for lane in range(width)]
        # Memory is the fastest route to the integer registers, and `volatile` keeps that route.
        self.lines.append(f"  store volatile <{width} x i64> {source.indices}, ptr {SCRATCH}")
        if source.mask != TRUE:
            end = self._emit(f"getelementptr i64, ptr {SCRATCH}, i64 {width}")
            self.lines.append(f"  store volatile i64 0, ptr {end}")
            bits = self._emit_mask_bits(source)
            first = self._emit(f"call {bits_type} @llvm.cttz.{bits_type}({bits_type} {bits}, i1 0)")
            first = self._emit(f"zext {bits_type} {first} to i64")
            for lane in range(width):
                bit = self._emit(f"and {bits_type} {bits}, {1 << lane}")
                is_enabled = self._emit(f"icmp ne {bits_type} {bit}, 0")
                lanes[lane] = self._emit(f"select i1 {is_enabled}, i64 {lane}, i64 {first}")
        cells = [self._emit(f"getelementptr i64, ptr {SCRATCH}, i64 {lane}") for lane in lanes]
        return [self._emit(f"load volatile i64, ptr {cell}") for cell in cells]

    def _emit_load(self, address: str, offset: int, count: int) -> str:
        address = self._emit(f"getelementptr i8, ptr {address}, i64 {offset}")
        return self._emit(f"load <{count} x double>, ptr {address}, align 8")

    def _emit_transpose(self, rows: list[str], count: int) -> list[str]:
        """Return the columns of `rows`, each of which has `count` elements, 1 or 2."""
        if count == 1:
            return [self._emit_concatenation(rows, 1)]
        width = len(rows)
        even, odd = (self._emit_concatenation(rows[start::2], 2) for start in range(2))
        order = [lane - lane % 2 + lane % 2 * width for lane in range(width)]
        return [self._emit_shuffle(even, odd, width, [i + k for i in order]) for k in range(2)]

    def _emit_concatenation(self, parts: list[str], size: int) -> str:
        while len(parts) > 1:
            pairs, order = itertools.batched(parts, 2, strict=True), list(range(2 * size))
            parts, size = [self._emit_shuffle(a, b, size, order) for a, b in pairs], 2 * size
        return parts[0]

    def _emit_shuffle(self, left: str, right: str, size: int, order: list[int]) -> str:
        operands = f"<{size} x double> {left}, <{size} x double> {right}"
        indices = ", ".join(f"i32 {index}" for index in order)
        return self._emit(f"shufflevector {operands}, <{len(order)} x i32> <{indices}>")
