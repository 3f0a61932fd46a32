"""The rules on who may call whom.

Each kernel and vector function is walked in its own execution space. A function with no qualifier is host code,
unless it is constexpr, a lambda, implicit, or part of a library: then it takes on its caller's space. An error in
a library's code is reported at the user's line that led there.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum

from host_runtime.device import Device
from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import broken_rule
from spmd_ascend.compiler.ir.debug_info import text_of
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import device_library


class Space(Enum):
    """Its name in a message, and the qualifiers of the functions that it may call."""

    SCALAR = ("a kernel's scalar code", "__aicore__", "__callee__")
    THREAD = ("a pure SIMT kernel", "__aicore__", "__simt_callee__", "__callee__")
    SIMT_VF = ("a SIMT vector function", "__simt_callee__", "__callee__")
    SIMD_VF = ("a SIMD vector function", "__simd_callee__", "__callee__")
    VECTOR_SCOPE = ("a __VEC_SCOPE__ block", "__aicore__", "__simd_callee__", "__callee__")

    def __init__(self, text: str, *callees: str) -> None:
        self.text, self.callees = text, callees


_THREAD_VARIABLES = {f"@spmd_{name}": name for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")}
_PIPE_CALLS = re.compile(r"@spmd_(issue|set_|wait_|mark$|drain|lock|unlock|auto_sync|sync_all|cross_core|ib_|cache_)")
_BLOCK_VARIABLES = {f"@spmd_{name}": name for name in ("block_idx", "block_num")}


def spaces_of(unit: Unit, kernel: str, device: Device) -> list[Space]:
    """The ways in which a kernel can run, the likelier first. The vendor's compiler is told by a flag."""
    tags = unit.tags[kernel]

    def is_boundary(symbol: str) -> bool:
        return unit.is_vf(symbol) or ("__aicore__" in tags and "__simt_callee__" in unit.tags[symbol])

    reached = unit.module.reachable([kernel], is_boundary)
    api = {tag for symbol in reached if unit.is_emulators(symbol) for tag in unit.tags[symbol]}
    if "__vector__" in tags or "__mix__" in tags or "__aicore__" in api or any(map(unit.is_vf, reached)):
        return [Space.SCALAR]
    if (
        "__simt_callee__" in api
        or (
            "__aicore__" not in tags
            and any(DEVICE_SPACES & set(unit.tags[each]) == {"__simt_callee__"} for each in reached)
        )
        or _THREAD_VARIABLES.keys() & reached
        or {"__launch_bounds__", "__maxnreg__"} & set(tags)
    ):
        return [Space.THREAD]
    if not device.simt:
        return [Space.SCALAR]
    return [Space.SCALAR, Space.THREAD] if "__aicore__" in tags else [Space.THREAD, Space.SCALAR]


def check(unit: Unit, device: Device, is_whole: bool) -> Iterator[Finding]:
    """Unless it `is_whole`, other files may define its device functions."""
    for kernel in unit.kernels:
        for space in spaces_of(unit, kernel, device):
            yield from _Walk(unit, kernel, space, is_whole).findings()
    for tag, space in (("__simt_vf__", Space.SIMT_VF), ("__simd_vf__", Space.SIMD_VF)):
        for function in unit.defined_with({tag}):
            if "vector-scope" not in unit.tags[function]:
                yield from _Walk(unit, function, space, is_whole).findings()


def _plain_name(unit: Unit, symbol: str) -> str:
    name = unit.debug.name(symbol)
    return name if name.startswith("operator") else name.partition("<")[0]


def _runs_anywhere(unit: Unit, function: str) -> bool:
    node = unit.debug.of(function)
    if not unit.is_users(function):
        return not DEVICE_SPACES & set(unit.tags[function])
    owner = unit.debug.node(node.get("scope"))
    is_lambda = owner.get("tag") == "DW_TAG_class_type" and not text_of(owner, "name")
    if (is_lambda or "Artificial" in node.get("flags", "")) and not DEVICE_SPACES & set(unit.tags[function]):
        return True
    name = re.findall(r"operator|\w+|$", unit.debug.name(function))[0]
    declarations = unit.sources.declarations(name, unit.location(function))
    return any("constexpr" in each.before or "default" in each.after for each in declarations)


def _declared(unit: Unit, symbol: str) -> list[Detail]:
    return [Detail(f"{_plain_name(unit, symbol)} is declared at", [unit.location(symbol)])] * unit.is_users(symbol)


class _Walk:
    def __init__(self, unit: Unit, root: str, space: Space, is_whole: bool) -> None:
        self._unit, self._root, self._space, self._is_whole = unit, root, space, is_whole

    def findings(self, start: Location | None = None) -> Iterator[Finding]:
        unit = self._unit
        sites, waiting = {self._root: start or unit.location(self._root)}, [self._root]
        for user in waiting:
            if problem := self._check_vf_call(user):
                yield broken_rule(problem, sites[user])
                continue
            for symbol, site in unit.uses(unit.module, user, sites[user]):
                is_function = symbol in unit.module.functions
                if problem := self._check_call(user, symbol) if is_function else self._check_variable(symbol):
                    yield broken_rule(problem, site, *_declared(unit, symbol))
                elif "vector-scope" in unit.tags[symbol]:
                    yield from _Walk(unit, symbol, Space.VECTOR_SCOPE, self._is_whole).findings(site)
                elif symbol not in sites and not unit.is_vf(symbol):
                    sites[symbol] = site
                    waiting.append(symbol)

    def _check_vf_call(self, function: str) -> str | None:
        """Of an instance of asc_vf_call, whose template argument is the function to start."""
        unit = self._unit
        if function not in unit.module.functions or not unit.debug.name(function).startswith("asc_vf_call<"):
            return None
        target = ir.value_of(unit.debug.nodes(unit.debug.of(function)["templateParams"])[0]["value"])
        name, tags = _plain_name(unit, target), unit.tags[target]
        with_threads = "@spmd_vf_threads" in unit.module.references(function)
        if not unit.is_vf(target):
            return f"asc_vf_call starts {name}, which is neither __simt_vf__ nor __simd_vf__"
        if with_threads and "__simt_vf__" not in tags:
            return f"asc_vf_call gives a dim3 to {name}, but a __simd_vf__ function has no threads"
        if not with_threads and "__simt_vf__" in tags:
            return f"asc_vf_call needs a dim3 of threads as its first argument, to start the __simt_vf__ {name}"
        return None

    def _check_call(self, caller: str, callee: str) -> str | None:
        unit, space = self._unit, self._space
        name, tags = _plain_name(unit, callee), unit.tags[callee]
        if "__global__" in tags:
            fault = "recursive" if callee == self._root else "called from device code"
            return f"the kernel {name} is {fault}: only the host can launch a __global__ function"
        if not unit.module.functions[callee].defined:
            if DEVICE_SPACES & set(tags):
                return f"{name} is used in device code, but none of the files defines it" if self._is_whole else None
            if device_library.provides(unit.module, callee):
                return None
            if unit.is_users(caller) and not name.startswith("_Z"):
                return f"{space.text} calls the host function {name}"
            return f"{space.text} uses a part of the C++ library that runs only on the host, such as its allocator"
        if unit.is_emulators(caller):
            return None
        if space is Space.VECTOR_SCOPE and self._needs_scalar_unit(callee):
            return f"{space.text} runs on the vector unit, and calls {name}, which only a kernel's scalar code can"
        if unit.is_vf(callee):
            if space is not Space.SCALAR:
                return f"{space.text} calls the vector function {name}: only a kernel's scalar code can start one"
            return f"the __simt_vf__ {name} must be started by asc_vf_call" if "__simt_vf__" in tags else None
        if set(space.callees) & set(tags) or _runs_anywhere(unit, callee):
            return None
        kind = " ".join(sorted(DEVICE_SPACES & set(tags))) or "host"
        allowed = f"{', '.join(space.callees)} and constexpr functions"
        return f"{space.text} calls the {kind} function {name}, and may call only {allowed}"

    def _needs_scalar_unit(self, callee: str) -> bool:
        """Of the API's scalar calls, a vector scope may make those that only compute, such as GetPhyAddr."""
        unit = self._unit
        is_api = unit.is_emulators(callee) and "__aicore__" in unit.tags[callee]
        reached = unit.module.reachable([callee], unit.is_users) if is_api else []
        return any(_PIPE_CALLS.match(each) for each in reached if unit.module.is_hook(each))

    def _check_variable(self, variable: str) -> str | None:
        unit = self._unit
        if variable in _THREAD_VARIABLES and self._space in (Space.SCALAR, Space.SIMD_VF, Space.VECTOR_SCOPE):
            return f"{self._space.text} uses {_THREAD_VARIABLES[variable]}, which only SIMT threads have"
        if variable.startswith("@_ZTV"):
            return "device code uses a class with virtual functions, which Ascend C does not have"
        linkage = unit.module.linkage(variable)
        if unit.module.is_hook(variable) or "__ubuf__" in unit.tags[variable] or linkage == "extern_weak":
            return None
        if unit.module.is_constant(variable) and linkage != "external":
            return None
        advice = "make it constexpr, or pass it as an argument (variables in GM are not emulated)"
        return f"device code uses the variable {unit.debug.name(variable)}, which lives on the host: {advice}"


def check_host(unit: Unit) -> Iterator[Finding]:
    module = unit.original
    host_functions = [
        function.name
        for function in module.definitions(module.functions)
        if (function.name not in unit.device_code or "__host__" in unit.tags[function.name])
        and "__global__" not in unit.tags[function.name]
        and unit.is_users(function.name)
    ]
    for caller in host_functions:
        yield from _check_launches(unit, module.functions[caller])
        for symbol, site in unit.uses(module, caller, unit.location(caller)):
            tags = set(unit.tags[symbol])
            if name := _THREAD_VARIABLES.get(symbol) or _BLOCK_VARIABLES.get(symbol):
                yield broken_rule(f"host code uses {name}, which exists only on the device", site)
            elif tags & DEVICE_SPACES and not tags & {"__host__", "__global__"} and not _runs_anywhere(unit, symbol):
                kind, name = " ".join(sorted(DEVICE_SPACES & tags)), _plain_name(unit, symbol)
                message = f"host code calls the {kind} function {name}, which runs only on the device"
                yield broken_rule(message, site, *_declared(unit, symbol))


def _check_launches(unit: Unit, function: ir.Function) -> Iterator[Finding]:
    """The rewritten launch calls spmd_launched right after the kernel."""
    calls = [(callee, each) for each in function.instructions() if (callee := ir.callee(each))]
    calls = [(callee, each) for callee, each in calls if not callee.startswith("@llvm.")]
    for (callee, instruction), (following, _) in zip(calls, [*calls[1:], ("", "")], strict=False):
        is_kernel, is_launch = "__global__" in unit.tags[callee], following == "@spmd_launched"
        if is_kernel == is_launch or callee.startswith("%") or not (is_kernel or unit.module.functions[callee].defined):
            continue
        name, site = _plain_name(unit, callee), unit.debug.location(unit.debug.attached(instruction))
        problem = "is a kernel, so a call of it needs <<<...>>>" if is_kernel else "is launched, but is not __global__"
        yield broken_rule(f"{name} {problem}", site, *_declared(unit, callee))
