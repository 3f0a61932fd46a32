"""torch's own operators for npu tensors. They run on the CPU, as tasks of the current stream.

`kernels.py` chooses the operators, `dispatch.py` and `copies.py` put a call on its stream, and `computation.py` runs
it. `footprints.py` and `unwritten.py` tell the checker what it has touched, and which of its results are unwritten.
"""

from spmd_ascend.torch_device.operators.kernels import register

__all__ = ["register"]
