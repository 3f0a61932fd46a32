"""The methods of Runtime for graphs that cannot be generated."""

from __future__ import annotations

import os
from pathlib import Path

from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import Graph
from spmd_ascend.bindings.plain_values import integer


class GraphCalls(Calls):
    def aclmdlRICaptureThreadExchangeMode(self, mode: int) -> int:
        """Sets this thread's mode of capture, and gives the one that it had."""
        with self._call() as host:
            return int(host.captures.aclmdlRICaptureThreadExchangeMode(integer(mode, "mode")))

    def aclmdlRIDebugJsonPrint(self, graph: Graph, path: str | os.PathLike[str]) -> None:
        """Writes the graph's tasks to a JSON file."""
        with self._call() as host:
            described = host.graphs.describe_as_json(self._handle(graph, Graph))
        Path(path).write_text(described)
