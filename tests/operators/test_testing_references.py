"""The forms of a reference, and what becomes of one that goes wrong."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest
from definitions import JOIN, parameter

from spmd_ascend import device_profiles
from spmd_ascend.operators.definition import Presence
from spmd_ascend.operators.element_types import BY_NAME
from spmd_ascend.operators.testing import input_data, stated_cases
from spmd_ascend.operators.testing.references import Declined, Failure, Reference

INPUTS = ["xs=[float16[2](values=[1, 2]), float16[1](values=3)]", "axis=int64[()](values=0)"]
JOINED = "np.concatenate(xs, int(axis)).astype(float) * scale"

BY_MODE = """
import os, time
def reference(xs, axis, mode):
    print("about to", mode)
    if mode == "crash": os.abort()
    if mode == "exit": exit(0)
    if mode == "hang": time.sleep(1000)
    if mode == "import": import not_installed
    if mode == "decline":
        raise NotImplementedError("no halves")
    return {"nothing": None, "two": (xs[0], xs[0]), "text": "3", "short": xs[0], "plain": np.concatenate(xs)}[mode]
"""


@contextlib.contextmanager
def reference_of(folder, text, definition=JOIN, seconds=60):
    (folder / "golden.py").write_text(f"import numpy as np\n{text}")
    reference = Reference(folder / "golden.py", definition, device_profiles.load("ascend950"), seconds)
    with contextlib.closing(reference):
        yield reference


def expected_of(reference, outputs=(), definition=JOIN, **attributes):
    case = stated_cases.case_of(definition, INPUTS, outputs, {"scale": 2.0, **attributes})
    return reference.expected(case, reference.adjusted(case, input_data.arrays_of(case)))


@pytest.mark.parametrize(
    "text",
    [
        f"def reference(scale, axis, xs): return {JOINED}",
        pytest.param(
            f"def reference(xs, b, a, *, scale):\n    axis = a\n    return [{JOINED}] if b is None else None",
            marks=pytest.mark.full,
        ),
        f"""
__golden__ = {{"kernel": {{"join": "golden"}}}}
def golden(xs, bias, axis, *, scale_in__, mode=None, **kwargs):
    assert mode is None and kwargs["input_dtypes"] == (("float16", "float16"), None, "int64")
    scale = scale_in__
    return {JOINED}
""",
        pytest.param(
            f"""
__spec__ = {{"join": "Spec"}}
__input__ = {{"kernel": {{"join": "doubled"}}}}
def doubled(xs, bias, axis, **kwargs): return [x * 2 for x in xs], bias, axis
class Spec:
    def golden(xs, bias, axis, scale, **kwargs): return [{JOINED} / 2]
""",
            marks=pytest.mark.full,
        ),
    ],
)
def test_the_forms_of_a_reference(tmp_path, text):
    with reference_of(tmp_path, text) as reference:
        ((y,),) = expected_of(reference)
    assert (y.tolist(), y.dtype) == ([2, 4, 6], np.float16)


@pytest.mark.full
def test_a_list_of_outputs_needs_no_list_around_it(tmp_path):
    definition = replace(JOIN, outputs=(parameter("ys", Presence.DYNAMIC), parameter("last")))
    with reference_of(tmp_path, "def reference(xs, axis): return *xs, None", definition) as reference:
        ys, last = expected_of(reference, definition=definition)
    assert ([y.tolist() for y in ys], last) == ([[1, 2], [3]], [None])


@pytest.mark.full
def test_a_reference_that_goes_wrong_says_how_and_serves_the_next_case(tmp_path, capfd):
    mishaps = {
        "crash": (Failure, "ended by SIGABRT"),
        "exit": (Failure, "SystemExit"),
        "hang": (Failure, "still running after 2 s"),
        "other": (Failure, "KeyError: 'other'"),
        "nothing": (Failure, "returned nothing"),
        "two": (Failure, "2 arrays for 1 output"),
        "text": (Failure, "returned a str"),
        "short": (Failure, r"its y has the shape \[2\], and the case gives it float16\[3\]"),
        "import": (Declined, "needs the module not_installed"),
        "decline": (Declined, "no halves"),
    }
    with reference_of(tmp_path, BY_MODE, seconds=2) as reference:
        for mode, (error, said) in mishaps.items():
            with pytest.raises(error, match=said) as raised:
                expected_of(reference, ["y=float16[3]"], mode=mode)
            assert error is Declined or f"it has printed: about to {mode}" in str(raised.value.finding)
            assert expected_of(reference)[0][0].tolist() == [1, 2, 3]
    assert capfd.readouterr() == ("", "")


@pytest.mark.full
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def refrence(): pass", "no function named reference"),
        ("def reference(:", "SyntaxError"),
        ('__golden__ = {"kernel": {"join": "gone"}}', "names gone for join, and does not define that"),
    ],
)
def test_a_file_that_is_no_reference(tmp_path, text, said):
    with reference_of(tmp_path, text) as reference, pytest.raises(Failure, match=said):
        reference.load()


@pytest.mark.full
def test_a_librarys_reference_gets_hifloat8_as_a_dtype_and_not_as_bits(tmp_path):
    (tmp_path / "en_dtypes.py").write_text("from numpy import int8 as hifloat8")
    inputs = (parameter("xs", Presence.DYNAMIC, (BY_NAME["hifloat8"],)),)
    definition = replace(JOIN, inputs=inputs, outputs=(parameter("y", types=(BY_NAME["float32"],)),), attributes=())
    text = '__golden__ = {"kernel": {"join": "golden"}}\ndef golden(xs): return xs[0].astype(float)'
    case = stated_cases.case_of(definition, ["xs=[hifloat8[2](values=[1, 255])]"], (), {})
    with reference_of(tmp_path, text, definition) as reference:
        ((y,),) = reference.expected(case, input_data.arrays_of(case))
    assert y.tolist() == [1, -1]
