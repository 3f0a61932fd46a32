"""Shorthand for the tests that keep arrays in a cluster's GM."""

import numpy as np


def upload(rt, array):
    pointer = rt.aclrtMalloc(array.nbytes)
    rt.aclrtMemcpy(pointer, array)
    return pointer


def download(rt, pointer, count, dtype=np.int32):
    rt.aclrtSynchronizeDevice()
    array = np.empty(count, dtype)
    rt.aclrtMemcpy(array, pointer)
    return array


def is_spread(rt):
    return all(rt.launches[-1]["blocks_per_node"]) and not rt.launches[-1]["replays"]
