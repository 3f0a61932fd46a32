"""A traced thread that stands still: its registers and its memory."""

from __future__ import annotations

import ctypes
import errno
import os

from host_runtime.sandbox.view import Refusal, failure

CONTINUE, TO_END_OF_CALL, SEIZE, LISTEN = 7, 24, 0x4206, 0x4208
_GET_REGISTERS, _SET_REGISTERS = 12, 13

# Positions in user_regs_struct.
_RESULT, _NUMBER, _STACK = 10, 15, 19
_ARGUMENTS = (14, 13, 12, 7, 9, 8)
_Registers = ctypes.c_int64 * 27

_RED_ZONE = 128
_PATH_MAX = 4096

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


class Gone(Exception):
    """The thread has been killed."""


def ptrace(request: int, thread: int, data: int = 0) -> bool:
    return bool(_libc.ptrace(request, thread, None, data) == 0)


class SystemCall:
    """One that a thread is about to make. `number` and `arguments` may be changed before `proceed`."""

    def __init__(self, thread: int) -> None:
        self.thread = thread
        self._before = self._registers()
        self.number: int = self._before[_NUMBER]
        self.arguments: list[int] = [self._before[position] for position in _ARGUMENTS]
        self._free_stack: int = self._before[_STACK] - _RED_ZONE
        self.is_changed = False

    def _registers(self) -> ctypes.Array[ctypes.c_int64]:
        registers = _Registers()
        if not ptrace(_GET_REGISTERS, self.thread, ctypes.addressof(registers)):
            raise Gone
        return registers

    def _set(self, registers: ctypes.Array[ctypes.c_int64]) -> None:
        ptrace(_SET_REGISTERS, self.thread, ctypes.addressof(registers))

    def descriptor(self, position: int) -> int:
        return ctypes.c_int(self.arguments[position]).value

    def _memory(self) -> int:
        try:
            return os.open(f"/proc/{self.thread}/mem", os.O_RDWR)
        except OSError as error:
            self._registers()  # a thread that is gone is no reason to refuse
            raise Refusal(f"the memory of its process {self.thread} cannot be read: {error.strerror}") from None

    def read(self, position: int, size: int) -> bytes:
        """What that argument points to, as far as it is mapped."""
        memory = self._memory()
        try:
            return os.pread(memory, size, self.arguments[position])
        except OSError:
            raise failure(errno.EFAULT) from None
        finally:
            os.close(memory)

    def write(self, address: int, data: bytes) -> None:
        memory = self._memory()
        try:
            if os.pwrite(memory, data, address) != len(data):
                raise failure(errno.EFAULT)
        finally:
            os.close(memory)

    def path(self, position: int) -> bytes:
        path, end, _ = self.read(position, _PATH_MAX).partition(b"\0")
        if not end:
            raise failure(errno.ENAMETOOLONG)
        return path

    def set_path(self, position: int, path: bytes) -> None:
        """It goes below the thread's stack pointer, where nothing is in use during a system call."""
        self._free_stack -= len(path) + 1
        self.write(self._free_stack, path + b"\0")
        self.arguments[position], self.is_changed = self._free_stack, True

    def proceed(self) -> None:
        registers = _Registers(*self._before)
        registers[_NUMBER] = self.number
        for position, value in zip(_ARGUMENTS, self.arguments, strict=True):
            registers[position] = value
        self._set(registers)

    def answer(self, result: int) -> None:
        """In the kernel's place."""
        registers = _Registers(*self._before)
        registers[_NUMBER], registers[_RESULT] = -1, result
        self._set(registers)

    def finish(self) -> int:
        """After the kernel's work, it returns the result. The program counts on its other registers being as before."""
        result: int = self._registers()[_RESULT]
        self._before[_RESULT] = result
        self._set(self._before)
        return result
