"""What the tests of the API share: the device's types, values to try, and comparisons of results."""

import contextlib
import re

import ml_dtypes
import numpy as np

BF16 = np.dtype(ml_dtypes.bfloat16)
C_TYPES = {np.dtype(f"{kind}{bits}"): f"{kind}{bits}_t" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
C_TYPES |= {np.dtype(np.float16): "half", BF16: "bfloat16_t", np.dtype(np.float32): "float", np.dtype(bool): "bool"}

_listeners = []


def switch_cases(statements):
    """The body of a `switch`, with a line for each statement, by its index."""
    return "".join(f"case {index}: {{ {statement}; break; }}\n" for index, statement in enumerate(statements))


@contextlib.contextmanager
def on_each_comparison(listener):
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def _note_comparison():
    for listener in _listeners:
        listener()


def matches(text, pattern):
    """The regular expression must be found in the text."""
    _note_comparison()
    assert re.search(pattern, text), text


def _is_float(array):
    return array.dtype.kind == "f" or "float" in array.dtype.name


def _report(wrong, found, wanted, what, inputs):
    _note_comparison()
    if wrong.any():
        at = np.flatnonzero(wrong)[:4]
        given = [np.ravel(values)[at].tolist() for values in inputs if np.size(values) == found.size]
        raise AssertionError(
            f"{what}: {wrong.sum()} of {wrong.size} differ. At {at.tolist()}, inputs {given} "
            f"give {found.ravel()[at].tolist()}, and not {wanted.ravel()[at].tolist()}"
        )


def same(found, wanted, what="", *inputs):
    """Any NaN equals any other, and the two zeros differ. `inputs` are shown where it fails."""
    found = np.asarray(found)
    wanted = np.broadcast_to(wanted, found.shape)
    assert found.size
    with np.errstate(all="ignore"):
        if _is_float(found):
            a, b = found.astype(np.float64), wanted.astype(np.float64)
            wrong = ~(((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b)))
        else:
            wrong = np.asarray(found != wanted)
    _report(wrong, found, wanted, what, inputs)


def close(found, wanted, ulps, what="", *inputs):
    """Within so many steps of the type of `found`. A zero may have either sign."""

    def steps(values):
        bits = values.view(f"i{values.itemsize}").astype(np.int64)
        return np.where(bits < 0, -(bits & np.iinfo(f"i{values.itemsize}").max), bits)

    assert found.size
    with np.errstate(all="ignore"):
        wanted = np.broadcast_to(wanted, found.shape).astype(found.dtype)
        either, both = np.isnan(found) | np.isnan(wanted), np.isnan(found) & np.isnan(wanted)
    _report(np.where(either, ~both, abs(steps(found) - steps(wanted)) > ulps), found, wanted, what, inputs)


def every(dtype):
    """All values of a type of 8 or 16 bits."""
    size = np.dtype(dtype).itemsize
    return np.arange(1 << 8 * size, dtype=f"u{size}").view(dtype)


def edges(dtype):
    if np.dtype(dtype).kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, info.max, info.max - 1, info.max // 2 + 1]
        if info.min < 0:
            values += [-1, -2, -3, info.min, info.min + 1]
        return np.array(values, dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, 0.5, 1, 1.5, 2, 2.5, 3, info.max, info.smallest_normal, info.smallest_subnormal, np.inf]
    return np.array([np.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]).astype(dtype)


def samples(dtype, arity=1, count=8192, seed=0):
    """`arity` arrays: all combinations of edge values, then random bits, and values of ordinary size."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    grids = [grid.ravel() for grid in np.meshgrid(*[edges(dtype)] * min(arity, 3))]
    arrays = []
    for index in range(arity):
        bits = np.frombuffer(random.bytes(count // 2 * dtype.itemsize), dtype)
        if dtype.kind in "iu":
            ordinary = bits >> random.integers(0, 8 * dtype.itemsize, count // 2).astype(dtype)
        else:
            ordinary = (random.standard_normal(count // 2) * 10 ** random.uniform(-1, 1.5, count // 2)).astype(dtype)
        arrays.append(np.concatenate([grids[index % 3], bits, random.permutation(ordinary)]))
    return arrays
