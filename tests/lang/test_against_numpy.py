"""Generated kernels must give the types and the bits that their own source gives as plain Python on NumPy's scalars.

Builds take seconds, so one kernel has many programs. Each runs on many inputs, and each run has a record of its own.
"""

import inspect
import itertools
import math
import runpy
from dataclasses import dataclass
from random import Random
from types import SimpleNamespace

import chosen_programs
import numpy as np
import numpy_oracle as oracle
import pytest
from generated_expressions import ARITHMETIC, INPUTS_OF_A_TYPE, field_of, random_value
from generated_programs import PAIRS_OF_TYPES, expression_program, function_text, operator_program, statement_program

import spmd_ascend
from spmd_ascend.lang.translation import promotion
from spmd_ascend.lang.translation.values import Constant, scalar_of

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="kernels promote types as NumPy 2 does, and NumPy 1 does not"
)

WAYS = ["threads", "scalar code", "exported threads", "exported scalar code", "checked threads", "checked scalar code"]
PROGRAMS_IN_A_KERNEL = 16
MOST_SEEN = 96
RUN = np.dtype(
    [
        *((field_of(type_), type_, INPUTS_OF_A_TYPE) for type_ in oracle.NUMPY_TYPES),
        ("which", np.int32),  # the number of the run
        ("is_compared", np.bool_),
        ("count", np.int32),
        ("seen_types", np.uint8, MOST_SEEN),
        ("seen_integers", np.uint64, MOST_SEEN),
        ("seen_floats", np.float64, MOST_SEEN),
    ],
    align=True,
)
SHARED_HELPERS = """
@ac.aicore
def exchange(array, index, value):
    old = array[index]
    array[index] = value
    return old
"""
DEVICE_HELPERS = """
import ml_dtypes
import numpy as np

from spmd_ascend import lang as ac


@ac.aicore
def seen(x, value):
    x.seen_types[x.count] = TYPES.index(type(value))
    if type(value) in FLOATS:
        x.seen_floats[x.count] = value
    elif type(value) is int:
        x.seen_integers[x.count] = np.int64(value)
    else:
        x.seen_integers[x.count] = value
    x.count += 1
    return value
"""
KERNELS = """
@ac.simt_kernel
def threads(runs: ac.gm[RUN], rows: np.int32):
    run_row(runs, ac.blockIdx.x * ac.blockDim.x + ac.threadIdx.x)


@ac.vector_kernel
def scalar(runs: ac.gm[RUN], rows: np.int32):
    for row in range(rows):
        run_row(runs, row)
"""


@dataclass
class Program:
    """`source` defines the function `name`. For each of `runs`, `expected` has what NumPy saw, or None if it raised."""

    name: str
    source: str
    runs: np.ndarray
    expected: list


def shown(type_, value):
    """Floats that look the same have the same bits, unless they are NaNs."""
    return f"{oracle.spelling(type_)}({float(value) if oracle.is_float(type_) else int(value)})"


def seen_by_numpy(function, inputs):
    def seen(x, value):
        if len(x.seen) == MOST_SEEN:
            raise OverflowError
        x.seen.append(shown(oracle.type_of(value), value))
        return value

    function.__globals__["seen"] = seen
    x = SimpleNamespace(**{name: value.copy() for name, value in inputs.items()}, seen=[])
    with np.errstate(all="ignore"):
        function(x)
    return x.seen


def seen_by_the_device(run):
    found = []
    for index in range(run["count"]):
        type_, bits = oracle.TYPES[run["seen_types"][index]], run["seen_integers"][index]
        integer = bits if type_ is np.uint64 else bits.astype(np.int64)
        found.append(shown(type_, run["seen_floats"][index] if oracle.is_float(type_) else integer))
    return found


def inputs_of(source):
    return [type_ for type_ in oracle.NUMPY_TYPES if f"x.{field_of(type_)}" in source]


def prepared(name, source, rows):
    """Draws its inputs. Where the oracle raises for one, it draws again a few times."""
    names = {**oracle.NAMES, "ac": SimpleNamespace(aicore=lambda function: function)}
    exec(oracle.for_numpy(SHARED_HELPERS + source), names)
    random, runs, expected = Random(name), np.zeros(rows, RUN), [None] * rows
    for row in range(rows):
        for edge_share in (random.choice([0.2, 0.9]), 0.5, 0.1):
            inputs = {"which": np.int32(row)}
            for type_ in inputs_of(source):
                drawn = [random_value(random, type_, edge_share) for _ in range(INPUTS_OF_A_TYPE)]
                inputs[field_of(type_)] = np.array(drawn, type_)
            try:
                expected[row] = seen_by_numpy(names[name], inputs)
            except oracle.NOT_COMPARED:
                continue
            for field, value in (inputs | {"is_compared": True}).items():
                runs[field][row] = value
            break
    return Program(name, source, runs, expected)


def kernel_file(programs, folder):
    calls = []
    for index, program in enumerate(programs):
        run = f"runs[row * {len(programs)} + {index}]"
        calls += [f"    if {run}.is_compared:", f"        {program.name}({run})"]
    run_row = "\n".join(["@ac.aicore", "def run_row(runs, row):", *calls])
    parts = [DEVICE_HELPERS, SHARED_HELPERS, *(program.source for program in programs), run_row, KERNELS]
    file = folder / f"{programs[0].name}_to_{programs[-1].name}.py"
    file.write_text(oracle.for_the_device("\n\n".join(parts)))
    return file


def run_on_the_device(programs, way, folder):
    """Returns the records, with a column for each program."""
    constants = {"RUN": RUN, "TYPES": tuple(oracle.TYPES), "FLOATS": (*oracle.FLOATS, float)}
    name = "scalar" if "scalar" in way else "threads"
    kernel = runpy.run_path(str(kernel_file(programs, folder)), constants)[name]
    runs = np.stack([program.runs for program in programs], axis=1).astype(RUN)
    with spmd_ascend.Runtime(backend="local", workers=1, timeout=300, check="checked" in way) as runtime:
        if "exported" in way:
            kernel = spmd_ascend.compile(source=kernel.source)[name]
        launch = kernel[1] if name == "scalar" else kernel[1, len(runs)]
        launch(runs, len(runs))
        assert not runtime.findings
    return runs


def failures(programs, way, folder):
    """If the kernel is refused or has a fault, halving it finds the first program that is the cause."""
    try:
        runs = run_on_the_device(programs, way, folder)
    except Exception as error:
        if len(programs) == 1:
            return [f"{oracle.for_the_device(programs[0].source)}\n{error}"]
        half = len(programs) // 2
        return failures(programs[:half], way, folder) or failures(programs[half:], way, folder) or [str(error)]
    found = (difference(program, runs[:, index]) for index, program in enumerate(programs))
    return [text for text in found if text]


def difference(program, runs):
    for given, run, expected in zip(program.runs, runs, program.expected, strict=True):
        if expected is not None and (actual := seen_by_the_device(run)) != expected:
            inputs = [f"x.{field_of(type_)} = {given[field_of(type_)].tolist()}" for type_ in inputs_of(program.source)]
            same = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(actual, expected, strict=False))))
            return (
                f"{oracle.for_the_device(program.source)}\nwith {', '.join(inputs)}, x.which = {given['which']},\n"
                f"after {same} equal calls of seen(), the device has {actual[same : same + 3]}, "
                f"and NumPy has {expected[same : same + 3]}"
            )
    return None


def assert_like_numpy(programs, way, folder):
    assert np.mean([program.runs["is_compared"] for program in programs]) > 0.5, "too few inputs are compared"
    if found := failures(programs, way, folder):
        pytest.fail(f"{len(found)} programs differ as {way}. The shortest is:\n\n{min(found, key=len)}", pytrace=False)


def generated(make, seeds, rows=32):
    """Each is named after what made it, as in `statement_program_7`."""
    names = {seed: f"{make.__name__}_{seed}" for seed in seeds}
    return [prepared(name, make(seed, name), rows) for seed, name in names.items()]


def chosen():
    sources = {name: function_text(name, [], [inspect.cleandoc(body)]) for name, body in chosen_programs.BODIES.items()}
    return [prepared(name, source, rows=32) for name, source in sources.items()]


@pytest.mark.parametrize("sign", [sign for sign in ARITHMETIC if sign != "/"])
def test_an_operator_takes_the_types_that_numpy_takes(sign):
    for left, right in PAIRS_OF_TYPES:
        try:
            expected = scalar_of(Constant(eval(f"one {sign} other", {"one": left(1), "other": right(1)})))
        except TypeError:
            expected = None
        one, other = scalar_of(Constant(left(1))), scalar_of(Constant(right(1)))
        assert promotion.of_operator(sign, one, other) == expected, f"{one} {sign} {other}"


def test_a_few_programs(tmp_path):
    programs = generated(statement_program, [1000, 1001]) + generated(expression_program, range(10_000, 10_030))
    assert_like_numpy(chosen() + programs, "threads", tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("way", ["exported scalar code", "checked scalar code"])
def test_chosen_programs(way, tmp_path):
    assert_like_numpy(chosen(), way, tmp_path)


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:.*-Wtautological")  # a random program may well compare a value with itself
@pytest.mark.parametrize("way", WAYS)
def test_programs_and_expressions(way, tmp_path, pytestconfig):
    """A checked build takes much longer, so it gets fewer."""
    count = pytestconfig.getoption("--python-programs")
    if "checked" in way:
        count = math.ceil(count / 8)
    for first in range(0, count, PROGRAMS_IN_A_KERNEL):
        end = min(first + PROGRAMS_IN_A_KERNEL, count)
        programs = generated(statement_program, range(first, end))
        programs += generated(expression_program, range(8 * first, 8 * end))  # they are much shorter
        assert_like_numpy(programs, way, tmp_path)


@pytest.mark.full
def test_each_operator_on_pairs_of_types(tmp_path, pytestconfig):
    """With --python-programs 256 it has all pairs."""
    seeds = range(min(pytestconfig.getoption("--python-programs"), len(PAIRS_OF_TYPES)))
    for first in seeds[::PROGRAMS_IN_A_KERNEL]:
        programs = generated(operator_program, seeds[first : first + PROGRAMS_IN_A_KERNEL], rows=512)
        assert_like_numpy(programs, "threads", tmp_path)
