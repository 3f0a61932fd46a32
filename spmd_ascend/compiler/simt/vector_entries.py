"""Chooses how each SIMT kernel and each VF runs, and adds the function that the engine calls for it.

Method: threads run as loops for each region if fission.py can make those. If they never meet, one plain loop will do.
Otherwise they are fibers, and the engine calls the entry once for each thread.

Source: our own.

Leaves on fibers: all threads for `profile` under a seed, or with -DSPMD_REFERENCE_ENGINE. For a debugger, so are all
threads that meet, unless there is a seed, whose order must not change.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.simt import fission, reconvergence

_REFERENCE_MACRO = "SPMD_REFERENCE_ENGINE"


def add(
    module: ir.Module,
    keys: Mapping[str, str],
    simt_roots: Sequence[str],
    kernel_parameters: Mapping[str, Sequence[entries.Parameter]],
    request: Request,
) -> dict[str, bool]:
    """Adds an entry for each kernel and VF in `keys`. Returns for each of `simt_roots` whether it is on fibers."""
    on_fibers = {}
    argument_bytes: int | str
    for root, key in keys.items():
        if root in kernel_parameters:
            body, argument_bytes = root, entries.packed_size(kernel_parameters[root])
        else:
            body = entries.symbol("body", key)
            argument_bytes = entries.add_vf_body(module, body, module.functions[root])
        if root in simt_roots:
            on_fibers[root] = not _add_as_loops(module, key, body, argument_bytes, request)
        if root not in simt_roots or on_fibers[root]:
            entries.add_entry(module, entries.symbol("vector", key), body)
    return on_fibers


def _add_as_loops(module: ir.Module, key: str, body: str, argument_bytes: int | str, request: Request) -> bool:
    """Adds nothing, and returns False, if the threads must be fibers."""
    macros = [define.partition("=")[0] for define in request.defines]
    if (request.profiled and request.seeded) or _REFERENCE_MACRO in macros:
        return False
    name, meet = entries.symbol("vector", key), reconvergence.needs_lockstep(module, body)
    may_cut = request.seeded or not request.debug
    if may_cut and fission.add_entry(module, name, body, argument_bytes, meet, request):
        return True
    if meet or request.seeded:
        return False
    if "@spmd_threadIdx" not in module.reachable([body]):
        # Its stores are the same in every thread. Moved out of the loop, they would lose their lines.
        wrapper = entries.symbol("thread", key)
        entries.add_noinline_wrapper(module, wrapper, body)
        body = wrapper
    entries.add_thread_loop(module, name, body, argument_bytes)
    return True
