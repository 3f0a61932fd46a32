"""How a test proves that it runs names of the API.

A name is supported only if a test claims it for its family (test_list.py). An `on_device` or `in_program` test claims
the supported names that its source spells, and fails unless each of them ran (tracing.py) before a comparison of
results with `same`, `close` or `matches`. So each test checks its own claim, whichever others are selected.
"""

import contextlib
import functools
import inspect
import io
import json
import re
import sys

import device
import pytest
from programs import kernels
from tracing import MARK, Traced, words_in

from spmd_ascend.compiler.frontend import api_list

_SUPPORTED = {family.key: set(family.supported) for family in api_list.families()}


@functools.cache
def traced(source):
    """The same for any families, so that tests of one source share its build."""
    return Traced(source, set().union(*_SUPPORTED.values()))


@functools.cache
def _compiled(text, options):
    return kernels(text, **json.loads(options))


def build(source, **options):
    """The kernels that `on_device` gives, for a test that shares their build and claims nothing."""
    return _compiled(traced(source).text, json.dumps(options))


class Program:
    """`text` is the source to run. All that it prints must go through `without_marks`."""

    def __init__(self, source):
        self._traced = traced(source)
        self.text = self._traced.text
        self.ran, self.compared, self.has_compared = set(), set(), False

    def without_marks(self, output):
        for names in set(MARK.findall(output)):
            self.ran.update(names.split())
        return MARK.sub("", output)

    def witness(self, key):
        """The test has seen the result of the statement after `// witness KEY`."""
        self.ran |= self._traced.witnessed[key]

    def note_comparison(self):
        self.has_compared = True
        self.compared |= self.ran


class _Kernels:
    """A program's kernels, by attribute or by index."""

    def __init__(self, module, witness):
        self._module, self.witness, self.used = module, witness, set()

    def __getattr__(self, name):
        self.used.add(name)
        return getattr(self._module, name)

    __getitem__ = __getattr__


class _WithoutMarks(io.TextIOBase):
    """Stands in for sys.stdout, where a Runtime writes what kernels print."""

    def __init__(self, program):
        self._program, self._stdout = program, sys.stdout

    def write(self, text):
        self._stdout.write(self._program.without_marks(text))
        return len(text)

    def flush(self):
        self._stdout.flush()


def on_device(families, source, only=None, **options):
    """Gives the test its kernels as `ops`, and it must use them all. `options` are those of `compile`.

    A test that runs a part of a shared source gives the texts of that part as `only`.
    """

    def call(test, program, fixtures):
        ops = _Kernels(build(source, **options), program.witness)
        with contextlib.redirect_stdout(_WithoutMarks(program)):
            test(ops=ops, **fixtures)
        defined = set(re.findall(r"__global__[^;{]*?\bvoid\s+(\w+)\s*\(", source))
        assert ops.used == defined, f"these kernels were not launched: {sorted(defined - ops.used)}"

    return _claiming(families, source, only, "ops", call)


def in_program(families, source):
    """Gives the test a Program as `program`, for a source that it runs with the command."""

    def call(test, program, fixtures):
        test(program=program, **fixtures)

    return _claiming(families, source, None, "program", call)


def _claiming(families, source, only, own_parameter, call):
    words = words_in(source if only is None else "\n".join(only))
    claims = {family: _SUPPORTED[family] & words for family in families.split()}

    def decorate(test):
        @functools.wraps(test)
        def run(**fixtures):
            program = Program(source)
            try:
                with device.on_each_comparison(program.note_comparison):
                    call(test, program, fixtures)
            except (pytest.skip.Exception, pytest.xfail.Exception) as excuse:
                raise AssertionError(f"a test that claims names must run to its end: {excuse}") from None
            assert program.has_compared, "the test compared no results"
            missing = set().union(*claims.values()) - program.compared
            assert not missing, f"these names did not run before a comparison: {' '.join(sorted(missing))}"

        parameters = inspect.signature(test).parameters
        run.__signature__ = inspect.Signature([value for name, value in parameters.items() if name != own_parameter])
        run.claims = claims
        return run

    return decorate


def claimed_in(module):
    """Pairs of a family and a name, from the tests that pytest collects there and that nothing excuses."""
    return {
        (family, name)
        for test_name, test in vars(module).items()
        if test_name.startswith("test") and not _is_excused(module) and not _is_excused(test)
        for family, names in getattr(test, "claims", {}).items()
        for name in names
    }


def _is_excused(test_or_module):
    marks = getattr(test_or_module, "pytestmark", [])
    marks = list(marks) if isinstance(marks, list) else [marks]
    for cases in [mark.args[1] for mark in marks if mark.name == "parametrize"]:
        if not cases:
            return True
        marks += [mark for case in cases for mark in getattr(case, "marks", ())]
    return any(mark.name in ("skip", "skipif", "xfail") for mark in marks)
