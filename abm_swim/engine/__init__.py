"""Parts, their attributes and memory layout, the store, vectors and random numbers."""
