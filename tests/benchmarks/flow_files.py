"""How the cost of reading a table grows with its rows: `python tests/benchmarks/flow_files.py`.

Each figure is the least CPU time of three readings. One vector in fifty is missing.
Exits 1 if ten times the rows cost over fifteen times as much.
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from abm_swim.flowfiles import read_flow

DIALECTS = {"commas": {}, "tabs, decimal commas": {"sep": "\t", "decimal": ","}}


def write_table(path, row_count, dialect):
    rng = np.random.default_rng(0)
    y, x = np.divmod(rng.permutation(row_count), 1000)
    u, v = rng.normal(size=(2, row_count)).round(5)
    u[rng.random(row_count) < 0.02] = v[rng.random(row_count) < 0.001] = np.nan
    columns = {"x [mm]": x / 4, "y [mm]": y / 4, "u [m/s]": u, "v [m/s]": v}
    pd.DataFrame(columns).to_csv(path, index=False, **dialect)


def measure_seconds(call):
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3))


def compare_with_pandas(row_count, dialect):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "flow.txt"
        write_table(path, row_count, dialect)
        return measure_seconds(lambda: read_flow(path)), measure_seconds(
            lambda: pd.read_csv(path, **dialect)
        )


def main():
    max_ratio = 0
    for name, dialect in DIALECTS.items():
        (small, _), (large, pandas_seconds) = (
            compare_with_pandas(100_000, dialect),
            compare_with_pandas(1_000_000, dialect),
        )
        max_ratio = max(max_ratio, large / small)
        print(
            f"{name}: 100,000 rows {small:.2f} s, 1,000,000 rows {large:.2f} s "
            f"({large / small:.1f} times as long, {large / pandas_seconds:.1f} times bare pandas)"
        )
    return int(max_ratio > 15)


if __name__ == "__main__":
    sys.exit(main())
