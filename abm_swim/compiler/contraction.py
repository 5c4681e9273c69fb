"""Explicit fused multiply-adds, so that all versions of a guarded block round alike.

The code generator fuses and reassociates each version on its own. A swimmer's result would then
depend, in its last bit, on the branches that the other lanes of its vector take.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from abm_swim.compiler.instructions import VALUE, Instruction, parse_instruction

_CONTRACTIBLE = re.compile(
    rf"= f(?:mul|add|sub) [\w ]*contract [\w ]*<(\d+) x double> ({VALUE}), ({VALUE})$"
)
_FLAGS = re.compile(r"(?<= )(?:contract|reassoc|nsz) ")


def fuse_multiply_adds(
    block: Sequence[Instruction], live_out: Collection[str]
) -> list[Instruction]:
    """Fuse each product whose only use is a sum, where both allow it, and forbid other changes.

    Args:
        block: The instructions of a basic block.
        live_out: The names that are used outside `block`.

    Returns:
        Instructions without fast-math flags.
    """
    use_counts = Counter([*live_out, *(name for i in block for name in i.operands)])
    factors: dict[str, tuple[str, str]] = {}
    lines: dict[object, str] = {}
    for index, instruction in enumerate(block):
        name, text = instruction.name, _FLAGS.sub("", instruction.text)
        match = _CONTRACTIBLE.search(instruction.text)
        if match and instruction.operation == "fmul":
            if use_counts[name] == 1:
                factors[name] = match[2], match[3]
        elif match and factors.keys() & {match[2], match[3]}:
            width, left, right = match.groups()
            product, addend = (left, right) if left in factors else (right, left)
            operands, vector = [*factors[product], addend], f"<{width} x double>"
            del lines[product]
            if instruction.operation == "fsub":
                negated, new_name = 2 if product == left else 0, f"%negated.{index}"
                lines[new_name] = f"  {new_name} = fneg {vector} {operands[negated]}"
                operands[negated] = new_name
            arguments = ", ".join(f"{vector} {operand}" for operand in operands)
            text = f"  {name} = call {vector} @llvm.fma.v{width}f64({arguments})"
        lines[name or index] = text
    return [parse_instruction(line) for line in lines.values()]
