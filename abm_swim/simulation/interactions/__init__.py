"""Interactions between swimmers: the snapshot, the neighbour lists and the pair pass."""
