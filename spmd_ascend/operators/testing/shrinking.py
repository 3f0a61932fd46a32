"""Makes a case that fails smaller, for as long as it shows the same bug.

Method. Dimensions of one length may have to match, so they change together: in all the inputs whose values are not
given. Each length, the longest first, becomes the least that still fails among the powers of two and their successors.
A search by halves then looks below that. The outputs get their shapes again from the reference or the inference, and a
case whose stated outputs those do not give is left as it is.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from spmd_ascend.operators.testing import stated_cases
from spmd_ascend.operators.testing.cases import Case, Operand
from spmd_ascend.operators.testing.input_data import is_whole
from spmd_ascend.operators.testing.trials import Trial

_MOST_TRIALS = 80
_MOST_SECONDS = 20


def shrink(failed: Trial, run: Callable[[Case], Trial], shows_bug: Callable[[Trial], bool]) -> Trial | None:
    """Returns the trial of a case that the command line can state, or None if no such case has shown the bug."""
    if failed.timed_out:
        return None
    first = run(_with_open_outputs(failed.case))
    if not shows_bug(first) or (failed.call and first.call and failed.call.outputs != first.call.outputs):
        return None
    search = _Search(first, run, shows_bug)
    for length in sorted(_lengths(first.case), reverse=True):
        search.shorten(length)
    return search.best


class _Search:
    def __init__(self, first: Trial, run: Callable[[Case], Trial], shows_bug: Callable[[Trial], bool]) -> None:
        self.best, self._run, self._shows_bug = first, run, shows_bug
        self._deadline, self._trials_left = time.monotonic() + _MOST_SECONDS, _MOST_TRIALS

    def shorten(self, length: int) -> None:
        case = self.best.case
        too_short, long_enough = _least_length(case, length) - 1, length
        powers = [1 << exponent for exponent in range(length.bit_length())]
        for shorter in sorted({*powers, *(power + 1 for power in powers)}):
            if too_short < shorter < long_enough:
                if self._fails(_resized(case, length, shorter)):
                    long_enough = shorter
                else:
                    too_short = shorter
        while too_short + 1 < long_enough:
            middle = (too_short + long_enough) // 2
            if self._fails(_resized(case, length, middle)):
                long_enough = middle
            else:
                too_short = middle

    def _fails(self, case: Case) -> bool:
        """If so, it is the best so far."""
        if self._trials_left == 0 or time.monotonic() > self._deadline:
            return False
        self._trials_left -= 1
        trial = self._run(case)
        if self._shows_bug(trial):
            self.best = trial
        return self.best is trial


def _with_open_outputs(case: Case) -> Case:
    outputs = tuple(tuple(replace(operand, shape=None) for operand in operands) for operands in case.outputs)
    return replace(case, name=stated_cases.NAME, outputs=outputs)


def _lengths(case: Case) -> set[int]:
    return {length for operand in case.all_inputs if operand.values is None for length in operand.shape or ()}


def _least_length(case: Case, length: int) -> int:
    """Stated integers may be indices, which must stay within the dimension."""
    least = 1
    if not case.is_made_up and len(case.all_inputs) > 1:
        for operand in case.all_inputs:
            if is_whole(operand.type) and operand.type.bits >= 32:
                highest = max(operand.values or operand.range)
                least = max(least, int(highest) + 1) if 0 <= highest < length else least
    return least


def _resized(case: Case, length: int, shorter: int) -> Case:
    def resized(operand: Operand, is_guessed: bool) -> Operand:
        if operand.values is not None or operand.shape is None:
            return operand
        shape = tuple(shorter if own == length else own for own in operand.shape)
        if is_guessed:  # made-up indices
            operand = replace(operand, range=(0, min(operand.range[1], shorter - 1)))
        return replace(operand, shape=shape)

    inputs = tuple(
        tuple(resized(operand, case.is_made_up and is_whole(operand.type) and operand.range[0] == 0) for operand in own)
        for own in case.inputs
    )
    return replace(case, inputs=inputs)
