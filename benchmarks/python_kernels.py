"""Twins in Python of three kernels in speed.asc. As a script, it launches each once and checks it."""

from __future__ import annotations

import numpy as np
from workloads import THREADS, workload

import spmd_ascend
from spmd_ascend import lang as ac

TILE = 4096


@ac.simt_kernel
def add(x: ac.gm[np.float32], y: ac.gm[np.float32], z: ac.gm[np.float32], n: np.uint32) -> None:
    i = ac.blockIdx.x * ac.blockDim.x + ac.threadIdx.x
    if i < n:
        z[i] = x[i] + y[i]


@ac.simt_kernel
def tree(x: ac.gm[np.float32], sums: ac.gm[np.float32], n: np.uint32) -> None:
    part = ac.ubuf_array(np.float32, THREADS)
    t = ac.threadIdx.x
    part[t] = x[ac.blockIdx.x * ac.blockDim.x + t]
    ac.asc_syncthreads()
    reach = ac.blockDim.x // 2
    while reach > 0:
        if t < reach:
            part[t] += part[t + reach]
        ac.asc_syncthreads()
        reach //= 2
    if t == 0:
        sums[ac.blockIdx.x] = part[0]


@ac.aicore
def in_gm(start: ac.gm[np.float32]) -> ac.GlobalTensor[np.float32]:
    tensor = ac.GlobalTensor[np.float32]()
    tensor.SetGlobalBuffer(start)
    return tensor


@ac.vector_kernel
def tiled(x: ac.gm[np.float32], y: ac.gm[np.float32], z: ac.gm[np.float32], n: np.uint32) -> None:
    pipe = ac.TPipe()
    xs, ys = ac.TQue[ac.TPosition.VECIN, 2](), ac.TQue[ac.TPosition.VECIN, 2]()
    zs = ac.TQue[ac.TPosition.VECOUT, 2]()
    pipe.InitBuffer(xs, 2, TILE * 4)
    pipe.InitBuffer(ys, 2, TILE * 4)
    pipe.InitBuffer(zs, 2, TILE * 4)
    for at in range(ac.GetBlockIdx() * TILE, n, ac.GetBlockNum() * TILE):
        a, b = xs.AllocTensor[np.float32](), ys.AllocTensor[np.float32]()
        ac.DataCopy(a, in_gm(x + at), TILE)
        ac.DataCopy(b, in_gm(y + at), TILE)
        xs.EnQue(a)
        ys.EnQue(b)
        a, b = xs.DeQue[np.float32](), ys.DeQue[np.float32]()
        c = zs.AllocTensor[np.float32]()
        ac.Add(c, a, b, TILE)
        zs.EnQue(c)
        xs.FreeTensor(a)
        ys.FreeTensor(b)
        c = zs.DeQue[np.float32]()
        ac.DataCopy(in_gm(z + at), c, TILE)
        zs.FreeTensor(c)


KERNELS = {"add": add, "tree": tree, "tiled": tiled}


def main() -> None:
    count = 1 << 16
    with spmd_ascend.Runtime(backend="local", workers=1):
        for name, kernel in KERNELS.items():
            work = workload(name, count)
            found = np.zeros_like(work.wanted)
            kernel[work.parts](*work.inputs, found, count)
            work.verify(found)


if __name__ == "__main__":
    main()
