"""Runs the source of a generated kernel as plain Python, on NumPy's scalars.

What a source has between « and » is only for this oracle. It is there for the differences from NumPy that the manual
lists, and either gives the device's result, or raises. An input for which anything raises is not compared.
"""

import math
import re

import ml_dtypes
import numpy as np

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
NUMPY_TYPES = [np.bool_, *INTEGERS, *FLOATS]
PYTHON_TYPES = [bool, int, float]
TYPES = [*NUMPY_TYPES, *PYTHON_TYPES]

NOT_COMPARED = (ArithmeticError, ValueError, UnboundLocalError)


def for_the_device(source):
    return re.sub("«.*?»", "", source)


def for_numpy(source):
    return re.sub("[«»]", "", source)


def only_for_numpy(function, text, *more_arguments):
    """The oracle passes the expression through that function."""
    return f"«{function}(»{text}«{''.join(f', {argument}' for argument in more_arguments)})»"


def type_of(value):
    """NumPy has two classes for some of its types, such as longlong and int64."""
    return np.dtype(value.dtype.name).type if isinstance(value, np.generic) else type(value)


def spelling(type_):
    if type_ in PYTHON_TYPES:
        return type_.__name__
    return "ml_dtypes.bfloat16" if type_ is ml_dtypes.bfloat16 else f"np.{type_.__name__}"


def is_float(type_):
    return type_ is float or type_ in FLOATS


def is_integer(type_):
    return type_ is int or type_ in INTEGERS


def fits(number, type_):
    limits = np.iinfo(type_)
    return limits.min <= number <= limits.max


def in_64_bits(value):
    """At run time, a Python int is an int64."""
    if type(value) is int and not fits(value, np.int64):
        raise OverflowError
    return value


def small_count(count):
    """For << and ** of Python's ints, which would take long, or give a float."""
    if not 0 <= count <= 70:
        raise OverflowError
    return count


def integer_divisor(value):
    """NumPy gives 0 where the device has a fault."""
    if value == 0:
        raise ZeroDivisionError
    return value


def not_subnormal(value, type_):
    """A thread's division takes a subnormal for zero."""
    if 0 < abs(float(type_(value))) < float(ml_dtypes.finfo(type_).smallest_normal):
        raise FloatingPointError
    return value


def saturated(value, type_):
    """A float, on its way to that integer type. NumPy's result is undefined if it does not fit."""
    limits = np.iinfo(type_ if np.iinfo(type_).bits >= 32 else np.int32)
    return limits.dtype.type(0 if np.isnan(value) else min(max(float(value), limits.min), limits.max))


def truncated(value, type_):
    """As `saturated`, for a constant, which is refused if it does not fit."""
    return type_(int(value))


def exact_as_float(number):
    if float(number) != number:
        raise OverflowError
    return number


def not_nan(value):
    if value != value:
        raise FloatingPointError
    return value


def equally_true(value, type_):
    """The value of `and`, `or` or a choice, in its one type. If it is only tested, the device may not convert it."""
    if bool(type_(value)) != bool(value):
        raise FloatingPointError
    return type_(value)


class MultipliedOut:
    """The base of a power of floats. The C library's pow may round even a square the other way."""

    def __init__(self, base):
        self.base = base

    def __pow__(self, exponent):
        return math.prod([self.base] * exponent, start=type(self.base)(1))


def meeting_type(examples, constants=()):
    """The one type of a value that may be any of them at run time. Raises ValueError if there is none."""
    found = [type_of(value) for value in (*examples, *constants)]
    if any(map(is_float, found)):
        found.sort(key=lambda type_: (type_ in PYTHON_TYPES, not is_float(type_)))
        return type_of(sum((type_(1) for type_ in found[1:]), start=found[0](1)))
    if not any(map(is_integer, found)):
        return np.bool_ if np.bool_ in found else bool
    if any(type_ in INTEGERS for type_ in found):
        widest = np.result_type(*(type_ for type_ in found if type_ in INTEGERS)).type
        if is_float(widest):
            raise ValueError
        all_fit = all(fits(value, widest) for value in constants if type(value) is int)
        if all_fit and int not in map(type, examples):
            return type_of(widest(1))
        if widest is np.uint64:
            raise ValueError
    for value in constants:
        in_64_bits(value)
    return int


_MAPPINGS = [saturated, truncated, equally_true, MultipliedOut]
_GUARDS = [in_64_bits, small_count, integer_divisor, not_subnormal, exact_as_float, not_nan]
NAMES = {"np": np, "ml_dtypes": ml_dtypes, **{function.__name__: function for function in (*_MAPPINGS, *_GUARDS)}}
"""The globals of a source."""
