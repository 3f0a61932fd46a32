"""Makes a module ready for the optimiser.

Method: only what the entries reach is kept, and in device code all the rest of that becomes internal, so that it can be
inlined. Calls that lead to the runtime or the engine get LLVM's `nomerge`. Otherwise equal calls in two branches would
become one call with one line, and reports could not say which of them was made. Loads of the
built-in variables are marked as constant where they are.

Source: our own.

Leaves alone: the linkage of host code, which other files may use.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit

_POSITION = {
    f"@spmd_{name}"
    for name in ("blockDim", "blockIdx", "gridDim", "block_idx", "block_num", "control", "ub", "static_offsets")
}


def host_roots(unit: Unit) -> list[str]:
    """The symbols that the host's object defines for other files."""
    module = unit.original

    def is_root(symbol: str) -> bool:
        tags = unit.tags[symbol].keys()
        is_device_only = tags & DEVICE_SPACES and not tags & {"__host__", "__global__"}
        return module.is_exported(symbol) and not is_device_only and symbol not in ("@llvm.used", "@llvm.compiler.used")

    return list(filter(is_root, [*module.variables, *module.functions]))


def keep_runtime_calls_apart(module: ir.Module) -> None:
    """For the host's module."""
    for function in module.functions.values():
        if not function.defined and (function.name.startswith("@acl") or module.is_hook(function.name)):
            function.header += " nomerge"


def keep_engine_calls_apart(module: ir.Module, exported: list[str]) -> None:
    engine_calls = [
        name for name, function in module.functions.items() if not function.defined and module.is_hook(name)
    ]
    for function in module.definitions(module.leading_to(engine_calls, module.reachable(exported))):
        function.add_attribute("nomerge")


def mark_position_constant(module: ir.Module, entries: list[str]) -> None:
    """For the vector module. The built-in variables, but for `threadIdx`, stay the same for as long as a VF runs.

    The optimiser cannot see that across an atomic or a call of the engine, and would load them again for each thread.
    """
    invariant = f", !invariant.load {module.add_metadata('!{}')}"

    def mark(instruction: str) -> list[str]:
        load = ir.as_load(instruction)
        is_constant = load and not load.volatile and ir.value_of(load.address) in _POSITION
        return [instruction + invariant if is_constant else instruction]

    for function in module.definitions(module.reachable(entries)):
        if not _POSITION.isdisjoint(module.references(function.name)):
            function.expand(mark)


def internalize(module: ir.Module, exported: list[str]) -> None:
    module.internalize(symbol for symbol in module.reachable(exported) if symbol not in exported)


def keep_reached(module: ir.Module, roots: list[str], for_debugger: bool) -> str:
    """Returns the text of what the roots reach."""
    return module.text(roots, for_debugger)
