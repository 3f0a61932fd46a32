"""One stream fills an array, and another doubles it. An event orders them, and --racy leaves its wait out.

spmd-ascend check examples/two_streams.py -- --racy
"""

import sys

import numpy as np

import spmd_ascend
from spmd_ascend import lang as ac


@ac.simt_kernel
def fill(x: ac.gm[np.int32]) -> None:
    x[ac.threadIdx.x] = ac.threadIdx.x


@ac.simt_kernel
def twice(x: ac.gm[np.int32], y: ac.gm[np.int32]) -> None:
    y[ac.threadIdx.x] = 2 * x[ac.threadIdx.x]


def main(is_racy: bool) -> None:
    doubled = np.zeros(4, np.int32)
    with spmd_ascend.Runtime() as rt:
        x, y = rt.aclrtMalloc(doubled.nbytes), rt.aclrtMalloc(doubled.nbytes)
        rt.aclrtMemset(x, 0)
        producer, consumer, filled = rt.aclrtCreateStream(), rt.aclrtCreateStream(), rt.aclrtCreateEvent()

        fill[1, 4, 0, producer](x)
        rt.aclrtRecordEvent(filled, producer)
        if not is_racy:
            rt.aclrtStreamWaitEvent(consumer, filled)
        twice[1, 4, 0, consumer](x, y)

        rt.aclrtSynchronizeDevice()
        rt.aclrtMemcpy(doubled, y)
    np.testing.assert_array_equal(doubled, [0, 2, 4, 6])
    print("PASS")


if __name__ == "__main__":
    main("--racy" in sys.argv)
