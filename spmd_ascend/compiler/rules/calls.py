"""The rules on who may call whom.

Method: the call graph of each kernel and vector function is walked in its own execution space. A function with no
qualifier is host code, unless it is constexpr, a lambda, implicit, or part of a library: then it takes on its caller's
space. In the vendor's CPU mode, where all code is plain C++, every such function does. An error in a library's code is
reported at the user's line that led there.

Source: the vendor's manual.

Can miss: code that clang does not emit, such as an unused inline function, and the target of a function pointer that
comes from outside the walk.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from host_runtime.findings import PORTABILITY, Detail, Finding, Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import broken_rule
from spmd_ascend.compiler.ir.debug_info import text_of
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES, ONLY_THREADS
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import device_library
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.rules import cpu_mode
from spmd_ascend.compiler.rules.execution_spaces import THREAD_VARIABLES, ExecutionSpace, spaces_of

_PIPE_CALLS = re.compile(r"@spmd_(issue|set_|wait_|mark$|drain|lock|unlock|auto_sync|sync_all|cross_core|ib_|cache_)")
_CORE_CALLS = re.compile(rf"{_PIPE_CALLS.pattern}|@spmd_(resources|modes)$")
_BLOCK_VARIABLES = {f"@spmd_{name}": name for name in ("block_idx", "block_num")}


def check(unit: Unit, request: Request, is_whole: bool) -> Iterator[Finding]:
    """Gives warnings too. Unless it `is_whole`, other files may define its device functions."""
    for kernel in unit.kernels:
        for space in spaces_of(unit, kernel, request.chip):
            yield from _Walk(unit, kernel, space, is_whole, request.is_cpu_mode).findings()
    for tag, space in (("__simt_vf__", ExecutionSpace.SIMT_VF), ("__simd_vf__", ExecutionSpace.SIMD_VF)):
        for function in unit.defined_with({tag}):
            if "vector-scope" not in unit.tags[function]:
                yield from _Walk(unit, function, space, is_whole, request.is_cpu_mode).findings()


def called_from_the_wrong_side(unit: Unit) -> set[str]:
    """The names of the user's host functions that device code calls, and of the device functions that the host does."""
    module, found = unit.original, set()
    users = set(filter(unit.is_users, module.functions))
    for caller in module.definitions(users):
        is_on_device = caller.name in unit.device_code
        for callee in users.intersection(module.references(caller.name)):
            tags = unit.tags[callee].keys()
            is_for_host = tags.isdisjoint(DEVICE_SPACES)
            is_across = is_for_host if is_on_device else not is_for_host and "__host__" not in tags
            if is_across and "__global__" not in tags and not _runs_anywhere(unit, callee):
                found.add(unit.debug.plain_name(callee))
    return found


def _runs_anywhere(unit: Unit, function: str) -> bool:
    has_no_qualifier = DEVICE_SPACES.isdisjoint(unit.tags[function])
    if not unit.is_users(function):
        return has_no_qualifier
    is_implicit = "Artificial" in unit.debug.of(function).get("flags", "")
    if has_no_qualifier and (is_implicit or unit.debug.is_lambda(function)):
        return True
    name = re.findall(r"operator|\w+|$", unit.debug.name(function))[0]
    declarations = unit.sources.declarations(name, unit.location(function))
    return any("constexpr" in before or "default" in after for before, after in declarations)


def _declared(unit: Unit, symbol: str) -> list[Detail]:
    if not unit.is_users(symbol):
        return []
    return [Detail(f"{unit.debug.plain_name(symbol)} is declared at", [unit.location(symbol)])]


def _enumerator(unit: Unit, function: str) -> str:
    """The name of that function's template argument."""
    debug = unit.debug
    (argument,) = debug.nodes(debug.of(function)["templateParams"])
    type_ = debug.plain(debug.node(argument["type"]))
    name = next(
        text_of(one, "name") for one in debug.nodes(type_["elements"]) if one["value"] == ir.value_of(argument["value"])
    )
    return f"{text_of(type_, 'name')}::{name}" if "EnumClass" in type_.get("flags", "") else name


def _reaches(unit: Unit, api: str, hooks: re.Pattern[str]) -> bool:
    """Whether that call of the API's leads to one of those functions of the engine."""
    reached = unit.module.reachable([api], unit.is_users)
    return any(hooks.match(symbol) for symbol in reached if unit.module.is_hook(symbol))


@dataclass(frozen=True)
class _Walk:
    """Checks all that one function reaches, in one execution space."""

    _unit: Unit
    _root: str
    _space: ExecutionSpace
    _is_whole: bool
    _is_cpu_mode: bool

    def findings(self, start: Location | None = None) -> Iterator[Finding]:
        unit = self._unit
        locations, waiting = {self._root: start or unit.location(self._root)}, [self._root]
        for user in waiting:
            if problem := self._check_vf_call(user):
                yield broken_rule(problem, locations[user])
                continue
            for symbol, location in unit.uses(unit.module, user, locations[user]):
                is_function = symbol in unit.module.functions
                problem = self._check_call(user, symbol) if is_function else self._check_variable(symbol)
                if problem:
                    yield broken_rule(problem, location, *_declared(unit, symbol))
                    continue
                if is_function and (note := self._note_on(user, symbol, location)):
                    yield note
                if "vector-scope" in unit.tags[symbol]:
                    yield from replace(self, _root=symbol, _space=ExecutionSpace.VECTOR_SCOPE).findings(location)
                elif symbol not in locations and not unit.is_vf(symbol):
                    locations[symbol] = location
                    waiting.append(symbol)

    def _note_on(self, caller: str, callee: str, location: Location) -> Finding | None:
        """What there is to say of a call that the language allows."""
        unit = self._unit
        if "needs-cube" in unit.tags[callee]:
            message = f"{_enumerator(unit, callee)}, of the Cube API, is not emulated: only vector cores are"
            return broken_rule(message, location, kind="unsupported")
        if not unit.is_emulators(caller) and self._is_older_callee(callee) and not _runs_anywhere(unit, callee):
            name = unit.debug.plain_name(callee)
            message = f"{self._space.text} calls {name}, which only earlier toolkits allow of an __aicore__ function"
            hint = Detail(f"help: the manual asks for {' or '.join(self._space.callees)}")
            return Finding(PORTABILITY, message, [Detail("", [location]), *_declared(unit, callee), hint], "warning")
        return None

    def _is_older_callee(self, callee: str) -> bool:
        """Before there were qualifiers for them, the functions that a VF calls were __aicore__."""
        tags = self._unit.tags[callee].keys()
        is_in_vf = self._space in (ExecutionSpace.SIMT_VF, ExecutionSpace.SIMD_VF)
        return is_in_vf and "__aicore__" in tags and tags.isdisjoint({*self._space.callees, "starts-scope"})

    def _is_inner_scope(self, callee: str) -> bool:
        is_in_simd_vf = self._space in (ExecutionSpace.SIMD_VF, ExecutionSpace.VECTOR_SCOPE)
        return is_in_simd_vf and "starts-scope" in self._unit.tags[callee]

    def _check_vf_call(self, function: str) -> str | None:
        """Checks an instance of asc_vf_call, whose template argument is the function to start."""
        unit = self._unit
        if function not in unit.module.functions or not unit.debug.name(function).startswith("asc_vf_call<"):
            return None
        target = ir.value_of(unit.debug.nodes(unit.debug.of(function)["templateParams"])[0]["value"])
        name, tags = unit.debug.plain_name(target), unit.tags[target]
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
        name, tags = unit.debug.plain_name(callee), unit.tags[callee]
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
        if ONLY_THREADS in unit.tags[self._root] and unit.is_emulators(callee) and "__aicore__" in tags:
            return f"{space.text} calls {name}, which only a vector kernel's scalar code can"
        if unit.is_emulators(caller) or self._is_inner_scope(callee):
            return None
        if space is ExecutionSpace.VECTOR_SCOPE and self._needs_scalar_unit(callee):
            return f"{space.text} runs on the vector unit, and calls {name}, which only a kernel's scalar code can"
        if unit.is_vf(callee):
            if space is not ExecutionSpace.SCALAR:
                return f"{space.text} calls the vector function {name}: only a kernel's scalar code can start one"
            return f"the __simt_vf__ {name} must be started by asc_vf_call" if "__simt_vf__" in tags else None
        if set(space.callees) & set(tags) or _runs_anywhere(unit, callee):
            return None
        if self._is_older_callee(callee) and not (unit.is_emulators(callee) and _reaches(unit, callee, _CORE_CALLS)):
            return None
        if self._is_cpu_mode and DEVICE_SPACES.isdisjoint(tags):
            return None
        kind = " ".join(sorted(DEVICE_SPACES & set(tags))) or "host"
        allowed = f"{', '.join(space.callees)} and constexpr functions"
        return f"{space.text} calls the {kind} function {name}, and may call only {allowed}"

    def _needs_scalar_unit(self, callee: str) -> bool:
        """Of the API's scalar calls, a vector scope may make those that only compute, such as GetPhyAddr."""
        unit = self._unit
        return unit.is_emulators(callee) and "__aicore__" in unit.tags[callee] and _reaches(unit, callee, _PIPE_CALLS)

    def _check_variable(self, variable: str) -> str | None:
        unit = self._unit
        if variable in THREAD_VARIABLES and self._space not in (ExecutionSpace.THREAD, ExecutionSpace.SIMT_VF):
            return f"{self._space.text} uses {THREAD_VARIABLES[variable]}, which only SIMT threads have"
        if variable.startswith("@_ZTV"):
            return "device code uses a class with virtual functions, which Ascend C does not have"
        linkage = unit.module.linkage(variable)
        if unit.module.is_hook(variable) or "__ubuf__" in unit.tags[variable] or linkage == "extern_weak":
            return None
        if unit.module.is_constant(variable) and linkage != "external":
            return None
        advice = "make it constexpr, or pass it as an argument (variables in GM are not emulated)"
        return f"device code uses the variable {unit.debug.name(variable)}, which lives on the host: {advice}"


def check_host(unit: Unit, is_cpu_mode: bool) -> Iterator[Finding]:
    module = unit.original
    host_functions = [
        function.name
        for function in module.definitions(module.functions)
        if (function.name not in unit.device_code or "__host__" in unit.tags[function.name])
        and "__global__" not in unit.tags[function.name]
        and unit.is_users(function.name)
    ]
    for caller in host_functions:
        yield from _check_launches(unit, module.functions[caller], is_cpu_mode)
        for symbol, location in unit.uses(module, caller, unit.location(caller)):
            tags = set(unit.tags[symbol])
            if name := THREAD_VARIABLES.get(symbol) or _BLOCK_VARIABLES.get(symbol):
                yield broken_rule(f"host code uses {name}, which exists only on the device", location)
            elif tags & DEVICE_SPACES and not tags & {"__host__", "__global__"} and not _runs_anywhere(unit, symbol):
                if is_cpu_mode and not cpu_mode.needs_a_core(unit, symbol):
                    continue
                kind, name = " ".join(sorted(DEVICE_SPACES & tags)), unit.debug.plain_name(symbol)
                message = f"host code calls the {kind} function {name}, which runs only on the device"
                yield broken_rule(message, location, *_declared(unit, symbol))


def _check_launches(unit: Unit, function: ir.Function, is_cpu_mode: bool) -> Iterator[Finding]:
    """In CPU mode, ICPU_RUN_KF may be given any function that leads to a kernel."""
    for call, is_launch in cpu_mode.calls_with_launches(function):
        callee = ir.callee(call)
        is_kernel = "__global__" in unit.tags[callee] or "launches-kernel" in unit.tags[callee]
        if is_kernel == is_launch:
            continue
        if not is_kernel and not unit.module.functions[callee].defined:
            continue
        if is_cpu_mode and (is_kernel or cpu_mode.may_launch(unit, callee)):
            continue
        name, location = unit.debug.plain_name(callee), unit.debug.line_of(call)
        problem = "is a kernel, so a call of it needs <<<...>>>" if is_kernel else "is launched, but is not __global__"
        yield broken_rule(f"{name} {problem}", location, *_declared(unit, callee))
