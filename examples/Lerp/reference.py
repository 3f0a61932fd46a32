"""What Lerp should compute, for `spmd-ascend test`. The parameters have the definition's names."""

from typing import Any

from numpy.typing import NDArray


def reference(start: NDArray[Any], end: NDArray[Any], weight: float) -> Any:
    return start + (end - start) * weight
