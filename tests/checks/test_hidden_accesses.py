"""Stores that a call makes on its caller's behalf reach the scalar cache and the checker, as plain ones do."""

from pathlib import Path

import numpy as np
import pytest
from programs import kernels, read

import spmd_ascend

# Each leaves 1 to 6 in the six ints at `to`.
WAYS = {
    "returned": "new (to) Row(row_from(1));",
    "returned_twice": "new (to) Row(passed_on());",
    "through_a_pointer": "Row (*volatile make)(int) = row_from; new (to) Row(make(1));",
    "as_a_member": "new (to) Holder;",
    "into_ub": "__ubuf__ int room[6]; *(Row*)to = *new (room) Row(row_from(1));",
    "at_its_own_address": "new (to) Placed(placed_at(to));",
    "by_the_maths_library": "for (int i = 0; i < 6; ++i) frexpf(1 << i, to + i);",
    "by_memcpy": "Row row = row_from(1); copy(to, &row);",
    "compared": "Row row = *(Row*)to = row_from(1); if (memcmp(to, &row, sizeof row) != 0) to[0] = 0;",
}
SOURCE = '#include "hidden_accesses.h"\n' + "".join(
    f"__global__ __vector__ void scalar_{name}(int* to) {{ to[0] = 77; {code} }}\n"
    f"__global__ __launch_bounds__(1) void thread_{name}(int* to) {{ {code} }}\n"
    for name, code in WAYS.items()
)
SOURCE += "__global__ void sum(int* all) { for (int i = 0; i < 6; ++i) all[6] = i ? all[6] + all[i] : all[0]; }"


@pytest.mark.parametrize("options", [{}, {"check": True, "seed": 1}], ids=["plain", "checked-and-seeded"])
def test_each_way_is_a_store(options):
    """A dirty line would overwrite what went around the cache, and the checker would take it for never written."""
    ops = kernels(SOURCE, include_dirs=[Path(__file__).parent])
    with spmd_ascend.Runtime(backend="local", workers=1, **options) as rt:
        for name in WAYS:
            for launch in (ops[f"scalar_{name}"][1], ops[f"thread_{name}"][1, 1]):
                to = rt.aclrtMalloc(7 * np.int32().nbytes)
                launch(to)
                ops.sum[1, 1](to)
                rt.aclrtSynchronizeDevice()
                assert read(rt, to, 7) == [1, 2, 3, 4, 5, 6, 21], name
