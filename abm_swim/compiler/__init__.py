"""Compilation of parts and their methods to vectorised kernels. The only importer of numba."""
