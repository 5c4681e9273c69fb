"""The instructions of optimised LLVM IR, parsed from text, because llvmlite cannot edit them."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

LOCAL_NAME = re.compile(r'%(?:"[^"]*"|[-\w.$]+)')
VALUE = rf"(?:{LOCAL_NAME.pattern}|splat \([^()]*\)|zeroinitializer|poison)"  # of a vector
BLOCK = re.compile(r"^([-\w.$]+):.*\n((?:  .*\n)+)", re.MULTILINE)  # its label and its lines
VECTOR_TYPE = re.compile(r"<\d+ x [^<>]+>")
_OPERATION = re.compile(
    r"(?:\w*tail )?call [^@]*@(llvm\.(?:masked\.)?\w+)|(load (?:atomic|volatile)|\w+)"
)
_NAME = LOCAL_NAME.pattern
_OFFSET = re.compile(rf"  ({_NAME}) = getelementptr [\w ]*i8, ptr ({_NAME}), i64 (\d+)$")
_VECTOR_ACCESS = re.compile(
    rf"  (?:{_NAME} = load|store) <(?:[248]|16) x (?:double|i64)>[^,]*, ptr ({_NAME}),"
)
MAX_VECTOR_BYTES = 16 * 8  # of an access that `_VECTOR_ACCESS` matches
_READS = {"load", "llvm.masked.load", "llvm.masked.gather"}
# Operations that emit no code, or that the code generator merges into their users.
_MERGED = {
    "load",
    "llvm.masked.load",
    "bitcast",
    "fneg",
    "freeze",
    "insertelement",
    "shufflevector",
}
# Approximate latencies in CPU cycles. Any operation that is not listed may have side effects.
_LATENCIES = {
    name: cycles
    for cycles, names in {
        2: "add sub and or xor shl lshr ashr fadd fsub select zext sext trunc getelementptr "
        "ptrtoint inttoptr extractelement llvm.fabs llvm.copysign llvm.fshl llvm.abs "
        "llvm.smin llvm.smax llvm.umin llvm.umax",
        4: "mul fmul fcmp icmp fptosi fptoui sitofp uitofp fpext fptrunc llvm.fma llvm.fmuladd "
        "llvm.floor llvm.ceil llvm.trunc llvm.rint llvm.minnum llvm.maxnum llvm.is",
        15: "fdiv",
        20: "llvm.sqrt",
        30: "llvm.masked.gather",
    }.items()
    for name in names.split()
} | dict.fromkeys(_MERGED, 0)

type Address = tuple[str, int]  # a pointer's name, and an offset in bytes


class Instruction(NamedTuple):
    """One line of a basic block.

    Attributes:
        text: The line.
        name: The name of the result, or "" if there is none.
        operation: The opcode, or the name of an intrinsic without its type suffix.
        operands: The local names that the instruction uses, in order.
    """

    text: str
    name: str
    operation: str
    operands: list[str]

    @property
    def has_side_effects(self) -> bool:
        """Whether it may write to memory or trap, so that it must keep its order."""
        return self.operation not in _LATENCIES

    @property
    def reads_memory(self) -> bool:
        """Whether it is a load or a gather."""
        return self.operation in _READS

    @property
    def latency(self) -> int:
        """The cycles until its result is available; 0 if it occupies no vector unit."""
        return _LATENCIES.get(self.operation, 0) if VECTOR_TYPE.search(self.text) else 0


def parse_instruction(line: str) -> Instruction:
    """Parse one line of a basic block."""
    body, name = line.lstrip(), ""
    if result := LOCAL_NAME.match(body):
        body, name = body[result.end() + len(" = ") :], result[0]
    operation = _OPERATION.match(body)
    opcode = (operation[1] or operation[2]) if operation else ""
    return Instruction(line, name, opcode, LOCAL_NAME.findall(body))


def get_definitions(function: str) -> dict[str, str]:
    """Return the line that defines each name in the text of a function."""
    return {m[1]: m[0] for m in re.finditer(rf"^  ({_NAME}) = .*", function, re.MULTILINE)}


def rename_values(text: str, names: Mapping[str, str]) -> str:
    """Return `text` with each local name that is a key of `names` replaced."""
    return LOCAL_NAME.sub(lambda match: names.get(match[0], match[0]), text)


def find_predecessors(instructions: Sequence[Instruction]) -> list[set[int]]:
    """Return for each instruction the indices of those that must precede it."""
    definitions = {instruction.name: index for index, instruction in enumerate(instructions)}
    addresses = {m[1]: (m[2], int(m[3])) for i in instructions if (m := _OFFSET.match(i.text))}
    predecessors = []
    accesses: list[tuple[int, bool, Address | None]] = []
    for index, instruction in enumerate(instructions):
        indices = {definitions[name] for name in instruction.operands if name in definitions}
        if (writes := instruction.has_side_effects) or instruction.reads_memory:
            access = _VECTOR_ACCESS.match(instruction.text)
            address = access and addresses.get(access[1], (access[1], 0))
            indices.update(
                other
                for other, other_writes, other_address in accesses
                if (writes or other_writes) and _may_overlap(address, other_address)
            )
            accesses.append((index, writes, address))
        predecessors.append(indices)
    return predecessors


def _may_overlap(a: Address | None, b: Address | None) -> bool:
    return not (a and b and a[0] == b[0] and abs(a[1] - b[1]) >= MAX_VECTOR_BYTES)


def split_ancestors(
    instructions: Sequence[Instruction], name: str
) -> tuple[list[Instruction], list[Instruction]]:
    """Return the instructions that are needed to compute the value `name`, and the others."""
    predecessors = find_predecessors(instructions)
    needed = {index for index, instruction in enumerate(instructions) if instruction.name == name}
    for index in reversed(range(len(instructions))):
        if index in needed:
            needed |= predecessors[index]
    others = [instruction for index, instruction in enumerate(instructions) if index not in needed]
    return [instructions[index] for index in sorted(needed)], others
