"""The parts of a call that need no build."""

import ml_dtypes
import numpy as np
import pytest

from spmd_ascend.compiler.frontend.tokens import tokenize
from spmd_ascend.operators import arrays, element_types
from spmd_ascend.operators.calls import Call, Tensor
from spmd_ascend.operators.definition import snake_case
from spmd_ascend.operators.template_keys import TemplateLists, number_in

NO_CALL = Call((), (), ())


@pytest.mark.parametrize(
    ("name", "snake"),
    [("AddCustom", "add_custom"), ("Conv2DCustom", "conv2_d_custom"), ("NLLLoss", "nll_loss"), ("TopK", "top_k")],
)
def test_the_name_of_a_kernel(name, snake):
    assert snake_case(name) == snake


@pytest.mark.parametrize("element_type", element_types.ALL, ids=str)
def test_each_type_goes_to_gm_and_back(element_type):
    tensor = Tensor((3, 8), element_type)
    flat = arrays.room_for(tensor)
    flat.view(np.uint8)[:] = np.random.default_rng(1).integers(
        0, 2 if element_type.name == "bool" else 256, flat.nbytes
    )
    array = arrays.unpacked(flat, tensor)
    assert (array.shape, arrays.type_of(array.dtype)) == ((3, 8), element_type)
    assert arrays.packed(array).tobytes() == flat.tobytes()


def test_the_first_of_two_small_elements_has_the_low_bits():
    assert arrays.packed(np.array([1, -2, 7], ml_dtypes.int4)).tolist() == [0xE1, 0x07]


@pytest.mark.parametrize(
    ("text", "number"),
    [("10UL", 10), ("0x1F", 31), ("010", 8), ("1'000", 1000), ("(1 << 4) + 2 * 3", 22), ("C_DT_BF16", 27), ("N", None)],
)
def test_numbers_in_lists(text, number):
    assert number_in(tokenize(text)) == number


def test_a_key_holds_indices_from_the_low_bits_up():
    lists = TemplateLists(
        tokenize("""
        ASCENDC_TPL_ARGS_DECL(Op, ASCENDC_TPL_UINT_DECL(A, 3, ASCENDC_TPL_UI_RANGE, 2, 4, 5, 20, 22),
                              ASCENDC_TPL_BOOL_DECL(B, 0, 1), ASCENDC_TPL_DTYPE_DECL(C, 10, 30));
        ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY),
            ASCENDC_TPL_UINT_SEL(A, ASCENDC_TPL_UI_LIST, 21), ASCENDC_TPL_BOOL_SEL(B, 1),
            ASCENDC_TPL_DTYPE_SEL(C, 30)));
        """)
    )
    arguments = lists.arguments(30 << 4 | 1 << 3 | 3)
    assert arguments == [("A", 21), ("B", 1), ("C", 30)]
    assert lists.selects(arguments, NO_CALL)
    assert not lists.selects(lists.arguments(30 << 4 | 3), NO_CALL)
    assert lists.arguments(5) is lists.arguments(1 << 12) is None
