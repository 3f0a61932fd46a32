"""An object store that is full, on a disk that is full, gives an error and not a hang. Each store holds 300 MB."""

import os
import signal

import pytest
from hosts import ADDRESS, started

pytestmark = pytest.mark.full

PROGRAM = f"""
import numpy, spmd_ascend
from programs import kernels

ops = kernels("__global__ void number(int* x) {{ x[blockIdx.x * 1024 + threadIdx.x] = blockIdx.x + threadIdx.x; }}")
MIB = 1 << 20

def numbered(size):
    x = rt.aclrtMalloc(size)
    ops.number[size // 4096, 1024](x)
    rt.aclrtSynchronizeDevice()
    return x

def attempt(name, work):
    try:
        work()
        print(name, "works", flush=True)
    except spmd_ascend.AclError as error:
        print(name, error.findings[0].kind, flush=True)

def read_back():
    values = numpy.empty(MIB, numpy.int32)
    rt.aclrtMemcpy(values, kept)
    assert numpy.array_equal(values.reshape(-1, 1024), numpy.arange(1024)[:, None] + numpy.arange(1024))

with spmd_ascend.Runtime(address="{ADDRESS}") as rt:
    kept = numbered(4 * MIB)
    big = rt.aclrtMalloc(600 * MIB)
    attempt("upload", lambda: rt.aclrtMemcpy(big, numpy.ones(600 * MIB, numpy.uint8)))
    rt.aclrtFree(big)
    attempt("launch", lambda: [numbered(200 * MIB) for _ in range(4)])
    attempt("read", read_back)
    input()
    attempt("recovery", lambda: [numbered(200 * MIB) for _ in range(4)])
"""


def test_a_full_disk():
    """What was stored before can still be read. After a loss as well, Ray may or may not be able to start actors."""
    with started(3) as hosts:
        for host in range(3):
            hosts.shrink_disk(host, "20m")
        with hosts.start_python(PROGRAM) as program:
            lines = [program.stdout.readline() for _ in range(3)]
            os.kill(hosts.actors()[-1], signal.SIGKILL)
            last, errors = program.communicate("\n", timeout=900)
    assert lines == ["upload out-of-memory\n", "launch out-of-memory\n", "read works\n"], errors
    assert last in ("recovery out-of-memory\n", "recovery worker-lost\n"), errors
