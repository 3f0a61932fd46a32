"""What the aclrt calls remember about the process or thread that makes them, for C++ and Python alike."""

from __future__ import annotations

import threading

from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding


class Initialisation:
    """Which of aclInit and aclFinalize a process called last. Both are optional, but neither may be repeated."""

    def __init__(self) -> None:
        self._is_initialised = self._is_finalised = False

    def initialise(self) -> None:
        if self._is_initialised:
            # The manual lets a program ignore this code. So it is no CallError, which would be reported.
            raise AclError(Code.ACL_ERROR_REPEAT_INITIALIZE, [Finding("acl", "aclInit: it has already been called")])
        self._is_initialised, self._is_finalised = True, False

    def finalise(self) -> None:
        if self._is_finalised:
            raise refusal(Code.ACL_ERROR_REPEAT_FINALIZE, "it has already been called")
        self._is_initialised, self._is_finalised = False, True


class LastError(threading.local):
    """The last call that failed on each thread. Its code and its message are cleared separately."""

    code = 0
    message = ""

    def note(self, code: int, message: str) -> None:
        self.code, self.message = code, message

    def take_code(self) -> int:
        code, self.code = self.code, 0
        return code

    def take_message(self) -> str:
        message, self.message = self.message, ""
        return message
