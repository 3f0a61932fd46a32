"""A model of conversions that searches the target's values, where the emulator scales."""

import ml_dtypes
import numpy as np
from device import BF16

MODES = ("rn", "rd", "ru", "rz", "rna")


def _hifloat8(bits):
    """From the manual's table of the format."""
    text, sign = f"{bits & 0x7F:07b}", -1 if bits & 0x80 else 1
    if bits & 0x7F == 0x6F:
        return sign * np.inf
    if text.startswith("0000"):
        if bits & 7:
            return sign * 2.0 ** (int(text, 2) - 23)
        return np.nan if bits else 0.0
    prefix = next(start for start in ("11", "10", "01", "001", "0001") if text.startswith(start))
    end = len(prefix) + {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}[prefix]
    field, fraction = text[len(prefix) : end], text[end:]
    exponent = (-1 if field[0] == "1" else 1) * int("1" + field[1:], 2) if field else 0
    return sign * 2.0**exponent * (1 + int(fraction, 2) / 2 ** len(fraction))


HIFLOAT8 = np.array([_hifloat8(bits) for bits in range(256)])


def wide(values):
    """Exact, even for 64-bit integers."""
    with np.errstate(invalid="ignore"):
        if "float" in values.dtype.name and values.itemsize < 4:
            values = values.astype(np.float32)
        return values.astype(np.longdouble)


def largest(target):
    return 32768.0 if target == "hifloat8" else float(ml_dtypes.finfo(target).max)


def pick_neighbour(x, low, high, low_is_even, mode):
    """The one of `low` and `high` that |x| rounds to."""
    size = abs(x)
    nearer_high, tie = size - low > high - size, size - low == high - size
    up = {
        "rn": nearer_high | (tie & ~low_is_even),
        "rna": nearer_high | tie,
        "rz": False,
        "rd": x < 0,
        "ru": x > 0,
        "ro": low_is_even,
    }[mode]
    return np.where(up & (size != low), high, low)


def to_whole(values, mode):
    x = wide(values)
    with np.errstate(invalid="ignore"):
        low = np.floor(abs(x))
        return np.copysign(pick_neighbour(x, low, low + 1, low % 2 == 0, mode), x)


def to_integer(values, target, mode):
    info = np.iinfo(target)
    whole = np.nan_to_num(to_whole(values, mode), nan=0)
    return np.clip(whole, np.longdouble(info.min), np.longdouble(info.max)).astype(target)


def saturated(values, target):
    return np.clip(np.nan_to_num(values, nan=0), -largest(target), largest(target))


def to_float(values, target, mode, saturates=False):
    """As float64. `target` is a dtype, or "hifloat8"."""
    x = wide(values)
    with np.errstate(all="ignore"):
        if target == np.float32:
            near = abs(x).astype(np.float32)
            low = np.where(near > abs(x), np.nextafter(near, np.float32(0)), near)
            size = pick_neighbour(
                x, wide(low), wide(np.nextafter(low, np.float32(np.inf))), low.view(np.uint32) % 2 == 0, mode
            )
        else:
            bytes_ = 2 if target in (np.float16, BF16) else 1
            table = (
                HIFLOAT8[:128]
                if target == "hifloat8"
                else np.arange(1 << 8 * bytes_ - 1, dtype=f"u{bytes_}").view(target)
            )
            table = np.sort(wide(table)[np.isfinite(wide(table))])
            # The next value that the format would have is the one that overflows.
            table = np.append(table, [49152 if target == "hifloat8" else 2 * table[-1] - table[-2], np.inf])
            index = np.minimum(np.searchsorted(table, abs(x), "right") - 1, len(table) - 2)
            size = pick_neighbour(x, table[index], table[index + 1], index % 2 == 0, mode)
        result = np.copysign(np.where(np.isnan(x), np.nan, np.where(size > largest(target), np.inf, size)), x)
    result = saturated(result, target) if saturates else result
    if target == ml_dtypes.float8_e4m3fn:
        result = np.where(np.isinf(result), np.nan, result)
    return (result + 0.0 if target == "hifloat8" else result).astype(np.float64)
