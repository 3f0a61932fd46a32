"""Times the peers for speed.py, which starts it: `peers.py COUNT NAME...` prints the best nanoseconds per element.

OpenCL's platform is the first that there is: PoCL, or Oclgrind if this runs under that.
"""

from __future__ import annotations

import ctypes
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import workload

REPEATS = 10
C_LOOP = "void add(float* x, float* y, float* z, long n) { for (long i = 0; i < n; ++i) z[i] = x[i] + y[i]; }"


def best(work: Callable[[], object], prepare: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        prepare()
        start = time.perf_counter_ns()
        work()
        times.append(time.perf_counter_ns() - start)
    return min(times)


def in_opencl(name: str, count: int) -> float:
    import pyopencl as cl

    context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
    queue, work = cl.CommandQueue(context), workload(name, count)
    kernel = cl.Kernel(cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build(), name)
    found = np.zeros_like(work.wanted)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=array) for array in (*work.inputs, found)]
    took = best(
        lambda: kernel(queue, (work.blocks * work.threads,), (work.threads,), *buffers, np.uint32(count)).wait(),
        lambda: cl.enqueue_copy(queue, buffers[-1], found[:256]).wait(),
        REPEATS if count > 1 << 16 else 2,
    )
    cl.enqueue_copy(queue, found, buffers[-1])
    work.verify(found)
    return took


def in_c(count: int) -> float:
    work = workload("add", count)
    found = np.empty_like(work.wanted)
    with tempfile.TemporaryDirectory() as scratch:
        build = ["gcc", "-O3", "-march=native", "-shared", "-fPIC", "-xc", "-", "-o", f"{scratch}/add.so"]
        subprocess.run(build, input=C_LOOP, text=True, check=True)
        add = ctypes.CDLL(f"{scratch}/add.so").add
    arguments = [array.ctypes for array in (*work.inputs, found)]
    took = best(lambda: add(*arguments, ctypes.c_long(count)), lambda: found[:256].fill(0), REPEATS)
    work.verify(found)
    return took


if __name__ == "__main__":
    size = int(sys.argv[1])
    print(json.dumps({name: (in_c(size) if name == "c" else in_opencl(name, size)) / size for name in sys.argv[2:]}))
