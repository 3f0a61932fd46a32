"""load_operator, and what the framework does around an operator's kernel."""

import functools
from pathlib import Path

import numpy as np
import pytest
from programs import ROOT

import spmd_ascend
from spmd_ascend import AclError, Runtime, load_operator

ASSORTED = Path(__file__).parent / "projects/Assorted"
LERP = ROOT / "examples/Lerp"
X = np.arange(100, dtype=np.int32)


@functools.cache
def assorted(name):
    return load_operator(ASSORTED, name=name)


def line_of(mark):
    (found,) = [
        (str(file), number)
        for file in ASSORTED.rglob("*.*")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if line.endswith(f"// {mark}")
    ]
    return found


def finding_of(call, *inputs, **named):
    with pytest.raises(AclError) as raised:
        call(*inputs, **named)
    return raised.value.findings[0]


@pytest.fixture(scope="module")
def checked():
    with Runtime(backend="local", workers=1, check=True) as runtime:
        yield runtime


@pytest.fixture(scope="module")
def lerp():
    return load_operator(LERP)


def test_an_operator_infers_tiles_and_launches(checked, lerp):
    start = np.arange(7 * 1001, dtype=np.float32).reshape(7, 1001)
    assert np.array_equal(lerp(start, 3 * start), 2 * start)
    assert checked.launches[-1]["blocks"] == 7
    assert np.array_equal(lerp(end=start.T, start=(5 * start).T.astype(">f4"), weight=0.25), 4 * start.T)
    given = np.zeros((1001, 7), np.float32).T
    assert lerp(start, start, out=given) is given
    assert np.array_equal(given, start)
    assert repr(lerp) == "<operator Lerp(start, end, *, weight=0.5) -> out>"


def test_a_kept_tiling_does_not_serve_a_zero_of_the_other_sign(checked, lerp):
    assert [np.signbit(lerp([-0.0], [-0.0], weight=zero)[0]) for zero in (0.0, -0.0)] == [False, True]


@pytest.mark.parametrize(
    ("inputs", "named", "error", "words"),
    [
        (1, {}, TypeError, "Lerp needs its input end"),
        (3, {}, TypeError, "takes only its inputs in order"),
        (2, {"start": X}, TypeError, "is given start twice"),
        (2, {"wieght": 1}, TypeError, r"no parameter wieght \(there are: start, end, weight, out\)"),
        (2, {"weight": "1"}, TypeError, "the attribute weight of Lerp has '1'"),
        (1, {"end": "text"}, TypeError, "end of Lerp must be an array"),
        (2, {"out": 3}, TypeError, "must be a writable array, or a dtype"),
        (1, {"end": X}, AclError, "no variant for start: float32, end: int32"),
    ],
)
def test_a_wrong_call_is_named(checked, lerp, inputs, named, error, words):
    with pytest.raises(error, match=words):
        lerp(*[np.ones(100, np.float32)] * inputs, **named)


@pytest.mark.full
def test_a_lost_tail_is_found(checked):
    ones = np.ones(1025, np.float32)
    finding = finding_of(load_operator(LERP, defines={"LOSES_TAIL": None}), ones, ones)
    assert (finding.kind, finding.message) == ("uninitialized", "the operator does not write out[1024] of its output")


@pytest.mark.full
@pytest.mark.parametrize(
    "options", [{"seed": 3}, {"profile": True}, {"device": "ascend910b"}, {"backend": "ray", "nodes": 2}], ids=str
)
def test_it_runs_in_each_mode(lerp, options):
    start = (np.arange(5000) % 64).astype(np.float16)
    with Runtime(**{"backend": "local", **options}) as runtime:
        assert np.array_equal(lerp(start, 3 * start), 2 * start)
        assert [launch["kernel"] for launch in runtime.launches] == ["lerp"]


@pytest.mark.full
def test_a_chip_that_the_operator_does_not_name_gets_a_warning(lerp):
    with Runtime(backend="local", device="ascend310b"), pytest.warns(RuntimeWarning, match="has no kernel for it"):
        assert lerp([1.0], [3.0]).tolist() == [2.0]


@pytest.mark.full
def test_template_keys_choose_the_instance(checked):
    pick = assorted("Pick")
    assert np.array_equal(pick(X, start=5, step=2), X[5::2])
    assert checked.launches[-1]["kernel"] == "pick<int, 2, false>"
    assert np.array_equal(pick(X.astype(np.float32), [0.5], np.array([1]), step=7), X[1::7] + 0.5)
    assert checked.launches[-1]["kernel"] == "pick<float, 7, true>"


@pytest.mark.full
def test_the_workspace_ends_where_the_tiling_says(checked):
    finding = finding_of(assorted("Pick"), X, start=0, step=2, lacking=20)
    assert (finding.kind, finding.locations[0]) == ("out-of-bounds", line_of("KEPT"))


@pytest.mark.full
def test_a_key_with_no_kernel_is_refused(checked):
    unlisted = finding_of(assorted("Pick"), X, start=0, step=3)
    assert "T = 3, STEP = 3, HAS_BIAS = 0, which ASCENDC_TPL_SEL does not list" in unlisted.message
    untested = finding_of(assorted("ScaleEach"), [X], key=3)
    assert (untested.kind, untested.locations[0]) == ("launch", line_of("KEYS"))


@pytest.mark.full
def test_python_outlives_the_host_side(checked):
    pick = assorted("Pick")
    refusal, crash = finding_of(pick, X, start=-1, step=2), finding_of(pick, X, start=0, step=0)
    assert (refusal.kind, refusal.locations[0]) == ("tiling", line_of("REFUSES"))
    assert (crash.kind, crash.locations[0]) == ("crash", line_of("DIVIDES"))
    assert np.array_equal(pick(X, start=0, step=2), X[::2])


@pytest.mark.full
def test_lists_of_tensors(checked):
    tensors = [X.reshape(4, 5, 5), np.array(9, np.int32), X[:0], X[:7]]
    for tensor, result in zip(tensors, assorted("scale_each")(tensors, key=2), strict=True):
        assert np.array_equal(result, -tensor.ndim * tensor)
    launches = checked.launches
    assert assorted("scale_each")([X[:0]])[0].shape == (0,)
    assert checked.launches == launches


@pytest.mark.full
def test_outputs_in_place_with_a_computed_shape_and_with_an_initial_value(checked):
    x = np.array([4, -1, 0, 9], np.int32)
    rest, found, total = assorted("TakePositive")(x)
    assert (rest.tolist(), found.tolist(), total.tolist()) == ([0, -1, 0, 0], [4, 9], [102, 100, 100, 100])
    assert x.tolist() == [4, -1, 0, 9]


@pytest.mark.full
def test_what_the_definition_leaves_open_or_gets_wrong(checked):
    operator = assorted("TooMany")
    with pytest.raises(ValueError, match="give it device='ascend910b'"):
        operator(X)
    with Runtime(backend="local", workers=1, device="ascend910b"):
        with pytest.raises(ValueError, match="does not infer whether y is int32 or float32"):
            operator(X)
        with pytest.raises(ValueError, match="does not infer the shape of y"):
            operator(X, y="float32")
        assert "has 5 parameters, and the definition gives it 4" in finding_of(operator, X, y=X.copy()).message
    with pytest.raises(ValueError, match="one must be named"):
        spmd_ascend.load_operator(ASSORTED)
