"""The methods of Runtime that need no device: initialisation, last errors and half floats."""

from __future__ import annotations

import numbers
import os
import reprlib

import numpy as np

from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.plain_values import integer


class CallerCalls(Calls):
    def aclInit(self, config_path: str | os.PathLike[str] | None = None) -> None:
        """Is optional, and does not read its file. It fails if it is repeated before aclFinalize."""
        if not isinstance(config_path, str | os.PathLike | None):
            raise TypeError(f"config_path is {reprlib.repr(config_path)}, and must be a path or None")
        with self._call() as host:
            host.contexts.check_caller()
            self._initialisation.initialise()

    def aclFinalize(self) -> None:
        """Allows aclInit to be called again. It frees nothing: close() ends the Runtime."""
        with self._call() as host:
            host.contexts.check_caller()
            self._initialisation.finalise()

    def aclrtGetLastError(self, level: int = 0) -> int:
        """Gives the code of the last AclError that this Runtime raised on this thread, or 0, and clears it."""
        integer(level, "level")
        with self._call():
            return self._last_error.take_code()

    def aclrtPeekAtLastError(self, level: int = 0) -> int:
        """Gives the same code as aclrtGetLastError, and keeps it."""
        integer(level, "level")
        with self._call():
            return self._last_error.code

    def aclGetRecentErrMsg(self) -> str | None:
        """Gives the message of the last AclError that this Runtime raised on this thread, or None, and clears it."""
        with self._call():
            return self._last_error.take_message() or None

    def aclFloatToFloat16(self, value: float) -> int:
        """Gives the bits of the nearest half. As in C, the value is first rounded to a 32-bit float."""
        if not isinstance(value, numbers.Real):
            raise TypeError(f"value is {reprlib.repr(value)}, and must be a number")
        with np.errstate(over="ignore"):
            return int(np.float32(value).astype(np.float16).view(np.uint16))

    def aclFloat16ToFloat(self, value: int) -> float:
        """Gives the value of the half that has those bits."""
        bits = integer(value, "value")
        if not 0 <= bits <= 0xFFFF:
            raise ValueError(f"value is {bits}, and must be the 16 bits of a half: 0 to 65535")
        return float(np.uint16(bits).view(np.float16))
