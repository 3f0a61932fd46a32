"""The runtime's error codes, and the errors that carry them."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from host_runtime.findings import Detail, Finding


class Code(IntEnum):
    ACL_SUCCESS = 0
    ACL_ERROR_INVALID_PARAM = 100000
    ACL_ERROR_REPEAT_INITIALIZE = 100002
    ACL_ERROR_REPEAT_FINALIZE = 100037
    ACL_ERROR_RT_PARAM_INVALID = 107000
    ACL_ERROR_RT_INVALID_DEVICEID = 107001
    ACL_ERROR_RT_CONTEXT_NULL = 107002
    ACL_ERROR_RT_STREAM_CONTEXT = 107003
    ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID = 107006
    ACL_ERROR_RT_ADDR_UNALIGNED = 107008
    ACL_ERROR_RT_THREAD_SUBSCRIBE = 107012
    ACL_ERROR_RT_STREAM_NO_CB_REG = 107015
    ACL_ERROR_RT_INVALID_HANDLE = 107017
    ACL_ERROR_RT_WAIT_TIMEOUT = 107019
    ACL_ERROR_RT_STREAM_ABORT = 107023
    ACL_ERROR_RT_FEATURE_NOT_SUPPORT = 207000
    ACL_ERROR_RT_MEMORY_ALLOCATION = 207001
    ACL_ERROR_RT_NO_EVENT_RESOURCE = 207007
    ACL_ERROR_RT_NO_STREAM_RESOURCE = 207008
    ACL_ERROR_RT_NO_NOTIFY_RESOURCE = 207009
    ACL_ERROR_RT_INTERNAL_ERROR = 507000
    ACL_ERROR_RT_REPORT_TIMEOUT = 507012
    ACL_ERROR_RT_SYS_DMA = 507013
    ACL_ERROR_RT_VECTOR_CORE_TIMEOUT = 507034
    ACL_ERROR_RT_VECTOR_CORE_EXCEPTION = 507035
    ACL_ERROR_RT_STREAM_SYNC_TIMEOUT = 507046
    ACL_ERROR_RT_EVENT_SYNC_TIMEOUT = 507047


class AclError(Exception):
    """A runtime call failed. `code` is what the aclrt function returns, and `findings` says why."""

    def __init__(self, code: int, findings: Sequence[Finding]) -> None:
        super().__init__(code, findings)
        self.code = int(code)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join([f"{Code(self.code).name} ({self.code})", *map(str, self.findings)])


class CallError(AclError):
    """The call itself was wrong, as opposed to work that failed earlier on a stream."""


def refusal(code: Code, message: str, *details: Detail, kind: str = "acl") -> CallError:
    return CallError(code, [Finding(kind, message, details)])


class SetupError(RuntimeError):
    """The machine or the installation cannot run the emulator."""
