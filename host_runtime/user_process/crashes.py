"""Words the signal that has ended a host program."""

from __future__ import annotations

import signal
from typing import NamedTuple

from host_runtime.findings import Detail, Finding
from host_runtime.gm import addresses
from host_runtime.gm.memory import CallSite, Memory


class SignalReport(NamedTuple):
    """`address` is the one that the program could not reach, or -1."""

    number: int
    address: int = -1
    site: CallSite = tuple


def _signal_name(number: int) -> str:
    """Real-time signals have no name of their own."""
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def describe(who: str, report: SignalReport, memory: Memory | None) -> Finding:
    number, address, site = report
    message = f"{who} was ended by {_signal_name(number)} ({signal.strsignal(number)})"
    details = [Detail("at", site())] if site() else []
    if number == signal.SIGSEGV and memory and (gm := memory.gm_of(address)):
        message += ": it touched device memory"
        allocation = gm.holding(address)
        details += addresses.allocated_at(allocation) if allocation else []
        details.append(Detail("help: host code reaches memory from aclrtMalloc only through aclrtMemcpy"))
    elif number == signal.SIGSEGV and 0 <= address < addresses.NULL_REACH:
        message += ": it used a null pointer"
    return Finding("crash", message, details)
