"""The cases of `spmd-ascend test`: CSV files, the command line's form, their data, and the verdict on values."""

import csv
import io
import math
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from definitions import FLOAT32, JOIN, parameter
from hypothesis import given, strategies

from host_runtime.findings import Finding
from spmd_ascend import device_profiles
from spmd_ascend.operators import arrays
from spmd_ascend.operators.element_types import ALL, BY_NAME
from spmd_ascend.operators.testing import bugs, case_files, comparison, input_data, selection, stated_cases
from spmd_ascend.operators.testing.cases import Case, Operand, Verdict
from spmd_ascend.operators.testing.comparison import Tolerance
from spmd_ascend.operators.testing.trials import Trial

DEVICE = device_profiles.load("ascend950")
ROW = {
    "testcase_name": "first",
    "input_shapes": "(((2, 3), (4, 3)), None, (1,))",
    "input_dtypes": "(('fp16', 'fp16'), None, 'int64')",
    "output_shapes": "(6, 3)",
    "attributes": "{'axis': [-1], 'scale': 2, 'mode': 'a \"b\", c'}",
    "input_data_ranges": "(((0, 1), (None, 5, nan)),)",
}


def text_of(*rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read(folder, content, definition=JOIN):
    file = folder / "cases.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return case_files.read(file, definition, DEVICE, {})


def words_of(folder, content):
    (case,) = read(folder, content).cases
    return stated_cases.words_of(JOIN, case)[1::2]


def test_a_row_gives_lists_values_ranges_and_attributes(tmp_path):
    assert words_of(tmp_path, text_of(ROW)) == [
        "xs=[float16[2, 3](range=(0, 1)), float16[4, 3](range=(-2, 5, nan))]",
        "axis=int64[1](values=[-1])",
        "y=float16[6, 3]",
        "scale=2.0",
        'mode=a "b", c',
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + text_of(ROW, lineterminator="\r\n"),
        text_of(ROW, lineterminator="\r"),
        text_of(ROW, quoting=csv.QUOTE_ALL),
        text_of(ROW, delimiter=";"),
        text_of(ROW, delimiter="\t"),
        "Cases of Join,,\n\n" + text_of(ROW).replace("\n", "\n,,,,,\n\n"),
        text_of({f" {name.title().replace('_', ' ')}": f" {cell} " for name, cell in ROW.items()}),
        text_of({**ROW, "is_enabled": "TRUE", "input_dtypes": "[[half, half], none, INT64]"}),
        text_of({**ROW, "remark": "形状"}).encode("gbk"),
        text_of({**ROW, "remark": "odd"}).replace("odd", "odd, and unquoted"),
        text_of({**ROW, "input_dtypes": "('float16',)", "output_shapes": "[[6, 3]]"}),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_case(tmp_path, saved):
    assert words_of(tmp_path, saved) == words_of(tmp_path, text_of(ROW))


@pytest.mark.parametrize(
    ("column", "cell", "said"),
    [
        ("input_shapes", "((2, 3), None", "not a Python literal"),
        ("input_shapes", "((2, -3), None, ())", "(2, -3) is not a shape"),
        ("input_shapes", "((2, 3),)", "no shape for the input axis"),
        ("input_shapes", "((), (), (), ())", "4 shapes, and the operator has 3 inputs"),
        ("input_shapes", "(" * 5000, "not a Python literal"),
        ("input_dtypes", "('flaot',)", "'flaot' is not a type"),
        ("attributes", "{'scale': __import__('os').getpid()}", "a calculation or a call"),
        ("attributes", "{'scale': 'big'}", "must be of the type float"),
        ("attributes", "{}", "needs a value for its attribute scale"),
        ("input_data_ranges", "((1,),)", "not a range"),
        ("is_enabled", "maybe", "not True or False"),
    ],
)
def test_a_bad_cell_is_named_and_costs_only_its_row(tmp_path, column, cell, said):
    good = {**ROW, "is_enabled": "1"}
    first, bad, last = read(tmp_path, text_of(good, {**good, column: cell}, good)).cases
    assert isinstance(first, Case) and isinstance(last, Case) and bad.verdict is Verdict.ERROR
    assert f"cases.csv, row 3, column {column}: " in bad.reason and said in bad.reason


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("name,api_name,tensor_view_shapes\n", "has the column api_name"),
        ("name,stc_inputs\n", "has the column stc_inputs"),
        ("a,b\n1,2\n", "has no column input_shapes"),
        ("input_shapes,input_shapes\n", "twice"),
        (text_of(ROW).encode("utf-16"), "not UTF-8"),
    ],
)
def test_another_layout_is_refused_by_name(tmp_path, content, said):
    with pytest.raises(ValueError, match=said):
        read(tmp_path, content)


def test_rows_are_skipped_or_left_to_other_operators_as_they_say(tmp_path):
    row = {**ROW, "op_name": "join", "is_enabled": "", "soc_series": ""}
    changes = [
        {"is_enabled": "FALSE"},
        {"soc_series": "('Ascend910B',)"},
        {"soc_series": "('-Ascend950',)"},
        {"soc_series": "('-Ascend910B',)", "attributes": "{'scale_in__': 1, 'scael': 2}"},
        {"op_name": "split"},
    ]
    file = read(tmp_path, text_of(*({**row, **change} for change in changes)))
    assert [isinstance(case, Case) for case in file.cases] == [False, False, False, True]
    assert file.unknown_attributes == {"scael"}


def test_a_bare_shape_and_a_bare_range_are_for_the_one_input(tmp_path):
    definition = replace(JOIN, inputs=(parameter("x"),), attributes=())
    row = {"input_shapes": "(3, 5)", "output_shapes": "ELEWISE", "input_data_ranges": "float('-inf'), 1" + "0" * 30}
    (case,) = read(tmp_path, text_of(row), definition).cases
    assert case.inputs == ((Operand(FLOAT32, (3, 5), range=(-math.inf, 1e30)),),)
    assert (case.name, case.outputs) == ("row-2", ((Operand(FLOAT32, None),),))


def test_the_first_cases_are_counted_within_the_size():
    sizes = {"a": 9, "big": 99, "b[0]": 9, "c": 9}
    cases = [Case(name, ((Operand(FLOAT32, (size,)),),), (), {}) for name, size in sizes.items()]
    chosen = selection.choose(cases, [], first=2, most_bytes=100)
    assert [(case.name, isinstance(case, Case)) for case in chosen] == [("a", True), ("big", False), ("b[0]", True)]
    assert selection.choose(cases, [selection.pattern_for("b[0]")], None, 100) == [cases[2]]


SHAPES = strategies.lists(strategies.integers(0, 4), max_size=3).map(tuple)
NUMBERS = strategies.floats(allow_nan=False) | strategies.integers(-(1 << 63), (1 << 64) - 1)
RANGES = strategies.lists(NUMBERS, min_size=2, max_size=4).map(tuple)
TYPES = strategies.sampled_from([element_type for element_type in ALL if input_data.can_be_made(element_type)])
OPERANDS = strategies.builds(Operand, TYPES, SHAPES, strategies.sampled_from([0, 2, 99]), RANGES)


@given(
    strategies.lists(OPERANDS, min_size=1, max_size=3), OPERANDS, strategies.text(), strategies.floats(allow_nan=False)
)
def test_the_words_of_a_case_give_that_case_and_its_data(xs, axis, mode, scale):
    case = Case("stated", (tuple(xs), (), (axis,)), ((Operand(FLOAT32, (7,)),),), {"scale": scale, "mode": mode})
    words = stated_cases.words_of(JOIN, case)
    inputs, outputs, attributes = (
        [value for option, value in zip(words[::2], words[1::2], strict=True) if option == f"--{name}"]
        for name in ("input", "output", "attribute")
    )
    assert stated_cases.case_of(JOIN, inputs, outputs, stated_cases.attributes_in(JOIN, attributes)) == case
    for operand, array in zip(xs, input_data.arrays_of(case)[0], strict=True):
        assert (array.shape, array.dtype) == (operand.shape, arrays.dtype_of(operand.type))
        again = input_data.from_plain(input_data.as_plain(array), operand.type)
        assert not len(comparison.wrong_elements(again, array, operand.type, comparison.EXACT))


def data(name, numbers, size=1000):
    return input_data.array_of(Operand(BY_NAME[name], (size,), range=numbers))


def test_data_keeps_to_its_range_and_has_its_further_numbers():
    assert set(data("int8", (-1, 1, 1000)).tolist()) == {-1, 0, 1, 127}
    assert set(data("uint64", (2**64 - 2, math.inf)).tolist()) == {2**64 - 2, 2**64 - 1}
    assert set(data("bool", (-2, 2)).tolist()) == {False, True}
    floats = data("float16", (-math.inf, math.inf, math.nan))
    assert (np.isinf(floats).sum(), np.isnan(floats).sum()) == (2, 1) and len(set(floats.tolist())) > 500
    assert np.isnan(data("float32", (math.nan, math.nan))).all()
    assert np.abs(data("float32", (3, 5)) - 4).max() <= 1


def wrong(actual, expected, **figures):
    return comparison.wrong_elements(actual, expected, arrays.type_of(actual.dtype), Tolerance(**figures)).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.complex64])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_one_wrong_element_among_many_fails_and_rounding_does_not(dtype, scale):
    expected = (data("float32", (0.5, 1), 10_000) * scale).astype(dtype)
    assert wrong((expected * (1 + float(ml_dtypes.finfo(dtype).eps))).astype(dtype), expected) == []
    for mistake in (0, np.nan, np.inf, expected[-1] * 1.5):
        actual = expected.copy()
        actual[-1] = mistake
        assert wrong(actual, expected) == [9999]


def test_a_few_sums_that_cancel_may_miss_unless_a_tolerance_is_given():
    expected = np.full(1000, 100, np.float32)
    expected[:20] = 0.001
    few, many = expected.copy(), expected.copy()
    few[:10] = many[:11] = 0.002
    assert (len(wrong(few, expected)), len(wrong(many, expected))) == (0, 11)
    assert (len(wrong(few, expected, rtol=0.01)), len(wrong(many, expected, atol=0.01))) == (10, 0)


def test_integers_and_bools_are_exact():
    assert wrong(np.array([2**62, 5]), np.array([2**62 + 1, 5]), rtol=1) == [0]
    assert wrong(np.array([1, 255], np.uint8).view(bool), np.array([True, True])) == [1]
    assert wrong(np.float32([np.nan, -0.0, np.inf]), np.float32([-np.nan, 0.0, -np.inf])) == [2]


@pytest.mark.parametrize(
    ("passing", "guesses", "kind", "verdict"),
    [
        ((64,), (), "wrong-value", Verdict.FAILED),
        ((1,), (), "wrong-value", Verdict.SUSPECT),
        ((8, 8), (), "out-of-bounds", Verdict.SUSPECT),
        ((64,), ("indices",), "gm-race", Verdict.SUSPECT),
        ((8, 8), ("indices",), "pipe-race", Verdict.FAILED),
    ],
)
def test_what_speaks_for_two_made_up_inputs(passing, guesses, kind, verdict):
    def trial(shape):
        case = Case("", ((Operand(FLOAT32, shape),),) * 2, (), {}, is_made_up=True, guesses=guesses)
        return Trial(case, launches=[None], was_accepted=True)

    failing = trial((65,))
    failing.fail([Finding(kind, "found")])
    bugs.mark_suspects([trial(passing), failing])
    assert failing.verdict is verdict
