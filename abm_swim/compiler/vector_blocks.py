"""The last optimisation of a kernel: add guards to its vectorised blocks, and schedule them."""

import functools
import re
from collections import Counter
from collections.abc import Sequence

import llvmlite.binding as llvm

from abm_swim.compiler.avx2 import replace_slow_instructions
from abm_swim.compiler.contraction import fuse_multiply_adds
from abm_swim.compiler.guards import Guard, find_best_guard
from abm_swim.compiler.instructions import (
    BLOCK,
    LOCAL_NAME,
    VECTOR_TYPE,
    Instruction,
    get_definitions,
    parse_instruction,
    rename_values,
    split_ancestors,
)
from abm_swim.compiler.loops import HAS_AVX512, HAS_ONLY_AVX2
from abm_swim.compiler.masks import fold_masks, infer_masks
from abm_swim.compiler.scheduling import schedule_instructions

MIN_VECTOR_TYPES = 60  # a block that names fewer is left as it is
MAX_GUARD_DEPTH = 3  # each guard can double the size of a block
_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)


def optimise_vector_blocks(module: llvm.ModuleRef) -> llvm.ModuleRef:
    """Add guards to the vectorised blocks of an optimised module, and schedule them.

    Args:
        module: A module in which every value and every block has a name.

    Returns:
        A new module that computes the same values.
    """
    functions = (function for function in module.functions if not function.is_declaration)

    def rewrite_function(match: re.Match[str]) -> str:
        function = next(functions)
        if not VECTOR_TYPE.search(match[0]):
            return match[0]
        text = _FunctionRewriter(function, match[0]).rewrite()
        return replace_slow_instructions(text) if HAS_ONLY_AVX2 else text

    return llvm.parse_assembly(_FUNCTION.sub(rewrite_function, str(module)))


class _FunctionRewriter:
    """Replaces each vectorised block by a tree of branches, with one version in each leaf.

    Each version is scheduled as a whole, so a guard does not separate chains that could overlap.
    The block `NAME` then starts at `NAME.head`, and its versions join in a block that keeps the
    label `NAME`, which phi nodes refer to as a predecessor.
    """

    def __init__(self, function: llvm.ValueRef, text: str) -> None:
        self.function, self.text = function, text
        self.split_labels: list[str] = []
        # For the current block:
        self.lines: list[str] = []
        self.live_out: set[str] = set()
        self.leaves: dict[str, dict[str, str]] = {}  # by label, the new name of each value

    @functools.cached_property
    def definitions(self) -> dict[str, str]:
        """The function's original lines by name."""
        return get_definitions(self.text)

    @functools.cached_property
    def values(self) -> dict[str, llvm.ValueRef]:
        """The function's instructions by name."""
        return {i.name: i for block in self.function.blocks for i in block.instructions}

    def rewrite(self) -> str:
        """Return the new text of the function."""
        text = BLOCK.sub(self._rewrite_block, self.text)
        for label in self.split_labels:
            text = re.sub(rf"label %{re.escape(label)}(?![-\w.$])", r"\g<0>.head", text)
            text = text.replace(f"label %{label}.join\n", f"label %{label}\n")
        return text

    def _rewrite_block(self, match: re.Match[str]) -> str:
        label, text = match.groups()
        *lines, terminator = text.splitlines()
        if len(VECTOR_TYPE.findall(text)) < MIN_VECTOR_TYPES or not terminator.startswith("  br "):
            return match[0]
        phis = [line for line in lines if " = phi " in line]
        block = [parse_instruction(line) for line in lines[len(phis) :]]
        use_counts = Counter(LOCAL_NAME.findall(self.text))
        use_counts.subtract(name for i in block for name in (i.name, *i.operands))
        self.live_out = {i.name for i in block if use_counts[i.name] > 0}
        block = fuse_multiply_adds(block, self.live_out)
        self.split_labels.append(label)
        self.lines, self.leaves = [f"{label}.head:", *phis], {}
        self._emit_versions(block, f"{label}.head", f"{label}.join", {}, ())
        self.lines.append(f"{label}:")
        for name in sorted(self.live_out):
            sources = ", ".join(
                f"[ {names[name]}, %{leaf} ]" for leaf, names in self.leaves.items()
            )
            value_type = self.values[name[1:].strip('"')].type
            self.lines.append(f"  {name} = phi {value_type} {sources}")
        return "\n".join([*self.lines, terminator, ""])

    def _emit_versions(
        self,
        block: Sequence[Instruction],
        label: str,
        join_label: str,
        names: dict[str, str],
        tested_guards: tuple[Guard, ...],
    ) -> None:
        guard = None
        if len(tested_guards) < MAX_GUARD_DEPTH:
            guard = find_best_guard(block, self.live_out, tested_guards)
        if guard is None:
            self.leaves[label] = self._emit_instructions(block, label, names)
            self.lines.append(f"  br label %{join_label}")
            return
        mask, width, value = guard
        common, remainder = split_ancestors(block, mask)
        names = self._emit_instructions(common, label, names)
        # The value of the mask in each case where all lanes agree. The first guard usually tests
        # which lanes are active, and "all" then saves most selects, which only AVX-512 has free.
        cases = {"none": not value} | ({} if HAS_AVX512 or tested_guards else {"all": value})
        targets = " ".join(f"i{width} {-int(v)}, label %{label}.{k}" for k, v in cases.items())
        self.lines += [  # a branch on poison is undefined, and an inactive lane may hold poison
            f"  %{label}.mask = freeze <{width} x i1> {names.get(mask, mask)}",
            f"  %{label}.bits = bitcast <{width} x i1> %{label}.mask to i{width}",
            f"  switch i{width} %{label}.bits, label %{label}.mixed [ {targets} ]",
        ]
        versions = {"mixed": remainder} | {
            case: fold_masks(remainder, infer_masks(self.definitions, mask, v), self.live_out)
            for case, v in cases.items()
        }
        for case, version in versions.items():
            self.lines.append(f"{label}.{case}:")
            self._emit_versions(
                version, f"{label}.{case}", join_label, names, (*tested_guards, guard)
            )

    def _emit_instructions(
        self, block: Sequence[Instruction], label: str, names: dict[str, str]
    ) -> dict[str, str]:
        """Emit a scheduled copy of `block`. Return `names`, extended by the values of the copy."""
        names = names | {i.name: f"%{label}.{index}" for index, i in enumerate(block) if i.name}
        for instruction in schedule_instructions(block, HAS_AVX512):
            self.lines.append(rename_values(instruction.text, names))
        return names
