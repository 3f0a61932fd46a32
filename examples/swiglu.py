"""SwiGLU over 16M elements, in SIMD: each block takes its share, and queues bring that tile by tile through UB.

spmd-ascend run examples/swiglu.py --nodes 2
"""

import numpy as np

import spmd_ascend
from spmd_ascend import lang as ac

COUNT, TILE, BLOCKS = 1 << 24, 4096, 64


@ac.aicore
def tile_at(first: ac.gm[np.float32]) -> ac.GlobalTensor[np.float32]:
    tile = ac.GlobalTensor[np.float32]()
    tile.SetGlobalBuffer(first, TILE)
    return tile


@ac.vector_kernel
def swiglu(gate: ac.gm[np.float32], up: ac.gm[np.float32], out: ac.gm[np.float32], per_block: int) -> None:
    pipe = ac.TPipe()
    inputs = ac.TQue[ac.TPosition.VECIN, 1]()
    outputs = ac.TQue[ac.TPosition.VECOUT, 1]()
    pipe.InitBuffer(inputs, 2, 2 * TILE * 4)
    pipe.InitBuffer(outputs, 2, TILE * 4)
    start = ac.GetBlockIdx() * per_block
    for first in range(start, start + per_block, TILE):
        both = inputs.AllocTensor[np.float32]()
        ac.DataCopy(both, tile_at(gate + first), TILE)
        ac.DataCopy(both[TILE:], tile_at(up + first), TILE)
        inputs.EnQue(both)

        both = inputs.DeQue[np.float32]()
        result = outputs.AllocTensor[np.float32]()
        ac.Silu(result, both, TILE)
        ac.Mul(result, result, both[TILE:], TILE)
        outputs.EnQue(result)
        inputs.FreeTensor(both)

        result = outputs.DeQue[np.float32]()
        ac.DataCopy(tile_at(out + first), result, TILE)
        outputs.FreeTensor(result)


def main() -> None:
    gate, up = np.random.default_rng(0).standard_normal((2, COUNT), np.float32)
    out = np.zeros(COUNT, np.float32)
    with spmd_ascend.Runtime():
        swiglu[BLOCKS](gate, up, out, COUNT // BLOCKS)
    np.testing.assert_allclose(out, gate / (1 + np.exp(-gate)) * up, rtol=1e-5)
    print("PASS")


if __name__ == "__main__":
    main()
