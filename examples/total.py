"""Adds up an array in GM, with one element for each block. --racy uses a plain addition, which loses updates.

spmd-ascend stress examples/total.py -- --racy
"""

import sys

import numpy as np

import spmd_ascend
from spmd_ascend import lang as ac

RACY = "--racy" in sys.argv


@ac.simt_kernel
def add_up(x: ac.gm[np.int32], total: ac.gm[np.int32]) -> None:
    if RACY:
        total[0] += x[ac.blockIdx.x]
    else:
        ac.asc_atomic_add(total, x[ac.blockIdx.x])


def main() -> None:
    x, total = np.arange(1, 9, dtype=np.int32), np.zeros(1, np.int32)
    with spmd_ascend.Runtime():
        add_up[len(x), 1](x, total)
    np.testing.assert_equal(total[0], x.sum())
    print("PASS")


if __name__ == "__main__":
    main()
