"""Branches around vector code that no lane needs.

LLVM vectorises `if condition:` by computing both arms for all lanes and selecting the results, so
noise that is switched off costs as much as noise that is on. A *guarded region* is a set of
instructions whose results are used only where one mask has one value. The kernel skips the region
if no lane has that value, which changes no result.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from abm_swim.compiler.instructions import LOCAL_NAME, VALUE, Instruction

MIN_REGION_LATENCY = 100  # summed over its instructions; about the cost of one normal number
_NAME = LOCAL_NAME.pattern
_SELECT = re.compile(rf"select [\w ]*<(\d+) x i1> ({_NAME}), <[^>]+> ({VALUE}), <[^>]+> ({VALUE})")
_STORE = re.compile(rf"masked\.store[\w.]+\(<(\d+) x [^>]+> ({_NAME}), .*i1> ({_NAME})\)")


class Guard(NamedTuple):
    """The condition that some lane of the vector `mask`, with `width` lanes, equals `value`."""

    mask: str
    width: int
    value: bool


def find_best_guard(
    block: Sequence[Instruction], live_out: Collection[str], excluded: Collection[Guard]
) -> Guard | None:
    """Find the guard of the most expensive guarded region of a basic block.

    Args:
        block: The instructions, without the phi nodes and the terminator.
        live_out: The names that are used outside `block`.
        excluded: The guards to ignore.

    Returns:
        The guard, or None if no region is expensive enough to be worth a branch.
    """
    uses: dict[str, list[tuple[str, Guard | None]]] = defaultdict(list)
    for instruction in block:
        for name, guard in _iter_uses(instruction):
            uses[name].append((instruction.name, guard))
    candidates = [i for i in reversed(block) if not (i.has_side_effects or i.name in live_out)]
    best, best_latency = None, MIN_REGION_LATENCY
    for guard in dict.fromkeys(guard for pairs in list(uses.values()) for _, guard in pairs):
        if guard is None or guard in excluded:
            continue
        names, latency = set[str](), 0
        for instruction in candidates:
            is_guarded = all(user in names or g == guard for user, g in uses[instruction.name])
            if is_guarded and instruction.name != guard.mask:
                names.add(instruction.name)
                latency += instruction.latency
        if latency > best_latency:
            best, best_latency = guard, latency
    return best


def _iter_uses(instruction: Instruction) -> Iterator[tuple[str, Guard | None]]:
    """Yield each operand, with the guard under which it is used if it has one."""
    guarded = []
    if instruction.operation == "select" and (match := _SELECT.search(instruction.text)):
        width, mask, if_true, if_false = match.groups()
        guarded = [(if_true, Guard(mask, int(width), True))]
        guarded += [(if_false, Guard(mask, int(width), False))]
    elif match := _STORE.search(instruction.text):
        guarded = [(match[2], Guard(match[3], int(match[1]), True))]
    operands = list(instruction.operands)
    for name, guard in guarded:
        if name in operands:
            operands.remove(name)
            yield name, guard
    yield from ((name, None) for name in operands)
