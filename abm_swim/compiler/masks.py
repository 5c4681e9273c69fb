"""Simplification of a basic block, given that some vector masks are equal in all lanes."""

import re
from collections.abc import Collection, Mapping, Sequence

from abm_swim.compiler.instructions import (
    LOCAL_NAME,
    VALUE,
    Instruction,
    parse_instruction,
    rename_values,
)

TRUE, FALSE = "splat (i1 true)", "zeroinitializer"
_TYPE = r"<\d+ x \w+>"
_SELECT = re.compile(
    rf"= select [\w ]*<\d+ x i1> ({VALUE}), ({_TYPE}) ({VALUE}), {_TYPE} ({VALUE})(?:$|, !)"
)
_LOGIC = re.compile(rf"= (and|or|xor) (?:disjoint )?(<\d+ x i1>) ({VALUE}), ({VALUE})$")
_DISABLED_STORE = re.compile(rf"@llvm\.masked\.(?:store|scatter).* x i1> {FALSE}\)")


def parse_select(line: str) -> tuple[str, str, str, str] | None:
    """Return the mask, the result type and both arms of a select, or of a logical operation."""
    if match := _SELECT.search(line):
        return match[1], match[2], match[3], match[4]
    if not (match := _LOGIC.search(line)):
        return None
    operation, mask_type, left, right = match.groups()
    if operation == "xor":
        return (left, mask_type, FALSE, TRUE) if right == TRUE else None
    return (left, mask_type, right, FALSE) if operation == "and" else (left, mask_type, TRUE, right)


def infer_masks(definitions: Mapping[str, str], mask: str, value: bool) -> dict[str, str]:
    """Return the masks that are constant if every lane of `mask` equals `value`.

    Args:
        definitions: The line that defines each name in the function.
        mask: The name of the mask.
        value: Its value in every lane.

    Returns:
        `TRUE` or `FALSE` for `mask`, and for each operand of it that `value` determines.
    """
    constants, opposite = {mask: TRUE if value else FALSE}, FALSE if value else TRUE
    select = parse_select(definitions.get(mask, ""))
    if select and opposite in select[2:]:  # so every lane took the other arm
        condition, _, if_true, if_false = select
        is_true_arm = if_false == opposite
        constants |= infer_masks(definitions, condition, is_true_arm)
        constants |= infer_masks(definitions, if_true if is_true_arm else if_false, value)
    return {name: constant for name, constant in constants.items() if LOCAL_NAME.match(name)}


def fold_masks(
    block: Sequence[Instruction], constants: Mapping[str, str], live_out: Collection[str]
) -> list[Instruction]:
    """Substitute constant masks, resolve the selects that they decide, and drop unused values.

    Args:
        block: The instructions, without the phi nodes and the terminator.
        constants: A result of `infer_masks`.
        live_out: The names that are used outside `block`.

    Returns:
        Instructions that store the same values, and define the same values in `live_out`.
    """
    replacements, folded = dict(constants), []
    for instruction in block:
        if replacements.keys() & instruction.operands:
            head, separator, body = instruction.text.partition(" = " if instruction.name else " ")
            text = head + separator + rename_values(body, replacements)
            if (select := parse_select(text)) and (result := _resolve_select(*select)):
                replacements.setdefault(instruction.name, result)
                text = f"  {instruction.name} = bitcast {select[1]} {result} to {select[1]}"
            elif _DISABLED_STORE.search(text):
                continue
            instruction = parse_instruction(text)
        folded.append(instruction)
    used_names, needed = set(live_out), []
    for instruction in reversed(folded):
        if instruction.has_side_effects or instruction.name in used_names:
            used_names.update(instruction.operands)
            needed.append(instruction)
    return needed[::-1]


def _resolve_select(mask: str, result_type: str, if_true: str, if_false: str) -> str | None:
    """Return the operand that a select equals in every lane, if there is one."""
    if mask == TRUE or if_true == if_false:
        return if_true
    if mask == FALSE:
        return if_false
    return mask if (if_true, if_false) == (TRUE, FALSE) else None
