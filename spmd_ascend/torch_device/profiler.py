"""torch_npu.profiler. A program may use it, and it records nothing: `spmd-ascend profile` is the profiler here."""

from __future__ import annotations

import enum
from typing import Any, Self

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = enum.Enum("ProfilerLevel", "Level_none Level0 Level1 Level2")
ExportType = enum.Enum("ExportType", "Db Text")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone ArithmeticUtilization L2Cache Memory MemoryAccess MemoryL0 MemoryUB PipeUtilization "
    "ResourceConflictRatio",
)


def _ignore(*_arguments: Any, **_keywords: Any) -> None:
    pass


schedule = tensorboard_trace_handler = _ExperimentalConfig = _ignore


class profile:
    __init__ = start = step = stop = add_metadata = add_metadata_json = export_chrome_trace = __exit__ = _ignore

    def __enter__(self) -> Self:
        return self
