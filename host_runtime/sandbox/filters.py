"""The seccomp filters, in classic BPF. One that is installed binds the process and all that it starts, for good."""

from __future__ import annotations

import ctypes
import errno
import os
import struct

from host_runtime.sandbox import system_calls as calls

OPENS_TO_WRITE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_GREATER, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _TRACE, _KILL, _NO_SUCH_CALL = 0x7FFF_0000, 0x7FF0_0000, 0x8000_0000, 0x5_0000 | errno.ENOSYS
_X86_64 = 0xC000_003E
_CLONE_THREAD = 0x10000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2

Code = list[bytes]


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> Code:
    return [struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)]


def _when(test: int, value: int, body: Code) -> Code:
    """`body` must end by returning."""
    return _step(test, value, skip_if_false=len(body)) + body


def _for_calls(numbers: list[int], action: int) -> Code:
    return [step for number in numbers for step in _when(_IF_EQUAL, number, _step(_RETURN, action))]


def _by_argument(number: int, position: int, test: int, values: list[int], if_any: int, otherwise: int) -> Code:
    body = _step(_LOAD, _ARGUMENTS + 8 * position)
    for value in values:
        body += _when(test, value, _step(_RETURN, if_any))
    return _when(_IF_EQUAL, number, body + _step(_RETURN, otherwise))


def _whole(rules: Code) -> Code:
    code = _step(_LOAD, _ARCHITECTURE) + _step(_IF_EQUAL, _X86_64, skip_if_true=1) + _step(_RETURN, _KILL)
    code += _step(_LOAD, _NUMBER) + _when(_IF_GREATER, calls.NEWEST, _step(_RETURN, _NO_SUCH_CALL))
    return code + _for_calls([*calls.HIDDEN], _NO_SUCH_CALL) + rules + _step(_RETURN, _ALLOW)


def for_tracing(busy_descriptors: list[int]) -> Code:
    """Writes to `busy_descriptors` are too many to stop at, and go to no disk."""
    rules = _for_calls([*calls.WITH_PATHS, *calls.BY_DESCRIPTOR, *calls.REFUSED, calls.BIND, calls.GETCWD], _TRACE)
    for number, position in calls.WRITES.items():
        rules += _by_argument(number, position, _IF_EQUAL, busy_descriptors, _ALLOW, _TRACE)
    return _whole(rules)


def for_reading_only() -> Code:
    """It allows no child process either, whose end by SIGSYS only the program would hear of."""
    rules = _for_calls([*calls.BY_DESCRIPTOR, *calls.REFUSED, calls.BIND, calls.FORK, calls.VFORK], _KILL)
    rules += _for_calls([calls.CLONE3], _NO_SUCH_CALL)  # its flags are out of a filter's sight
    rules += _by_argument(calls.CLONE, 0, _IF_ANY_BIT, [_CLONE_THREAD], _ALLOW, _KILL)
    for number, (first, *_) in calls.WITH_PATHS.items():
        if first.use == calls.OPEN and first.flags is not None:
            rules += _by_argument(number, first.flags, _IF_ANY_BIT, [OPENS_TO_WRITE], _KILL, _ALLOW)
        elif first.use != calls.LOOK:
            rules += _for_calls([number], _KILL)
    return _whole(rules)


def install(code: Code) -> None:
    steps = ctypes.create_string_buffer(b"".join(code))
    program = struct.pack("HP", len(code), ctypes.addressof(steps))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 or prctl(_PR_SET_SECCOMP, _MODE_FILTER, program, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
