"""List scheduling of vectorised loop bodies.

A substep is hundreds of instructions in long dependency chains, such as the polynomial of a sine.
The CPU looks only about a hundred instructions ahead, and LLVM leaves one chain after another, so
the vector units mostly wait. Interleaving independent chains fills them, and changes no result.
"""

from collections.abc import Sequence

from abm_swim.compiler.instructions import Instruction, find_predecessors


def schedule_instructions(block: Sequence[Instruction], has_avx512: bool) -> list[Instruction]:
    """Order the instructions of a basic block as if the CPU issued one in each cycle.

    Among the instructions whose inputs are ready, one that frees a register comes first.

    Args:
        block: The instructions in a valid order, without the phi nodes and the terminator.
        has_avx512: With its 32 registers, ties go to the longest path to the end of the block.
            Otherwise they keep the original order, in which fewer values are live.

    Returns:
        The same instructions in a valid order.
    """
    predecessors, indices = find_predecessors(block), range(len(block))
    latencies = [instruction.latency for instruction in block]
    if not has_avx512:  # where a gather is many instructions, which fill its latency
        latencies = [min(i.latency, 4) if i.reads_memory else i.latency for i in block]
    priorities = _compute_path_lengths(predecessors, latencies) if has_avx512 else None
    # Any other instruction, such as a load, is emitted just before its first user.
    is_issued = [bool(i.latency or i.has_side_effects) for i in block]
    inputs: list[set[int]] = []
    for direct in predecessors:
        inputs.append({j for i in direct for j in ([i] if is_issued[i] else inputs[i])})
    waiting_users: list[set[int]] = [set() for _ in block]
    for index in filter(is_issued.__getitem__, indices):
        for other in inputs[index]:
            waiting_users[other].add(index)
    cycle, start_cycles = 0, [0] * len(block)
    order: dict[int, None] = {}

    def rank_candidate(index: int) -> tuple[int, int, int, int]:
        freed_count = sum(len(waiting_users[other]) == 1 for other in inputs[index])
        register_change = min(0, bool(block[index].name) - freed_count)
        priority = priorities[index] if priorities else 0
        return max(cycle, start_cycles[index]), register_change, -priority, index

    def emit_instruction(index: int) -> None:
        if index not in order:
            for other in sorted(predecessors[index]):
                emit_instruction(other)
            order[index] = None

    candidates = {index for index in indices if is_issued[index] and not inputs[index]}
    while candidates:
        cycle, *_, index = min(map(rank_candidate, candidates))
        emit_instruction(index)
        candidates.remove(index)
        for other in inputs[index]:
            waiting_users[other].remove(index)
        for user in waiting_users[index]:
            start_cycles[user] = max(start_cycles[user], cycle + latencies[index])
            if inputs[user] <= order.keys():
                candidates.add(user)
        cycle += 1
    for index in indices:
        emit_instruction(index)
    return [block[index] for index in order]


def _compute_path_lengths(predecessors: list[set[int]], latencies: list[int]) -> list[int]:
    """Return the cycles from the start of each instruction to the end of the block."""
    lengths = latencies[:]
    for index in reversed(range(len(lengths))):
        for other in predecessors[index]:
            lengths[other] = max(lengths[other], lengths[index] + latencies[other])
    return lengths
