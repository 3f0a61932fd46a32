"""Makes host code report how its threads order each other (host_runtime/native/shim/threads.cpp).

Method: a hook goes around each atomic, each volatile access, and each call of the library that locks, signals, or does
input or output. What releases has its hook before it, and what acquires has its hook after it. The calls that start and
join threads are replaced. The C++ library's templates pass through here too, so futures and latches need no rule.

Every reference to the shim is weak. So an object that never calls the runtime does not come to depend on it.

Source: the edges are ThreadSanitizer's. Volatile accesses count too, because programs do signal with them.

Can miss: an edge through a listed function that is called by its address, or through a signal handler.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit
from workers.abi import ThreadEvent as Event


class _Rule(NamedTuple):
    """The events around a call of any of those functions. They are about the pointer that is that argument, if any."""

    names: str
    before: Sequence[Event] = ()
    after: Sequence[Event] = ()
    argument: int | None = None


_C_FORMS = r"(__isoc\d+_|__)?({})(64)?(_unlocked)?(_chk|_2)?"
_INPUT = _C_FORMS.format(
    "p?readv?|recv(from|m?msg)?|accept4?|p?poll|p?select|epoll_p?wait2?|eventfd_read|fread|fgets|f?getc|getchar|getline"
    "|getdelim|v?f?scanf|opendir|readdir|scandir|glob|readlink|f?access(at)?|[fl]?x?stat(at|x)?|wait(p?id|3|4)?|pclose"
    "|sig(timed)?wait(info)?|sigsuspend|pause|msgrcv"
)
_OUTPUT = _C_FORMS.format(
    "p?writev?|send(to|m?msg|file)?|eventfd_write|f?close|shutdown|fflush|fwrite|f?puts|f?putc|putchar|v?[fd]?printf"
    "|creat|rename(at)?|f?truncate|(pthread_)?kill|sigqueue|v?fork|exec[lv]p?e?|posix_spawnp?|popen|_exit|_Exit|msgsnd"
)
_INPUT_AND_OUTPUT = _C_FORMS.format(
    r"open(at)?|f(re)?open|mkdir|rmdir|(sym|un)?link|remove|connect|flock|lockf|fcntl|ioctl|syscall|system"
    r"|sem(timed)?op|mq_\w+|aio_\w+"
)
_ACQUIRE, _RELEASE = [Event.ACQUIRE], [Event.RELEASE]
_HEAR, _TELL = [Event.HEAR_OUTSIDE], [Event.TELL_OUTSIDE]
_ANY_WAIT = "(try|timed|clock)?"

_RULES = [
    _Rule(rf"pthread_(mutex|spin)_{_ANY_WAIT}lock|pthread_rwlock_{_ANY_WAIT}rdlock", after=_ACQUIRE, argument=0),
    _Rule(rf"pthread_rwlock_{_ANY_WAIT}wrlock", after=[Event.LOCK_FOR_WRITING], argument=0),
    _Rule(r"pthread_rwlock_unlock", before=[Event.UNLOCK_READ_OR_WRITE], argument=0),
    _Rule(r"pthread_(mutex|spin)_unlock|sem_post|__cxa_guard_release", before=_RELEASE, argument=0),
    _Rule(rf"sem_{_ANY_WAIT}wait|__cxa_guard_acquire", after=_ACQUIRE, argument=0),
    _Rule(r"pthread_barrier_wait", _RELEASE, _ACQUIRE, argument=0),
    _Rule(r"pthread_cond_(signal|broadcast)|_ZNSt18condition_variable10notify_(one|all)Ev", _RELEASE, argument=0),
    _Rule(rf"pthread_cond_{_ANY_WAIT}wait|_ZNSt18condition_variable4wait\w+", after=_ACQUIRE, argument=0),
    _Rule(rf"pthread_cond_{_ANY_WAIT}wait", _RELEASE, _ACQUIRE, argument=1),
    _Rule(r"_ZNSt18condition_variable4wait\w+", [Event.RELEASE_LOCK], [Event.ACQUIRE_LOCK], argument=1),
    _Rule(r"_ZNSt6thread15_M_start_threadESt10unique_ptr\w+", before=[Event.START_STD_THREAD], argument=1),
    _Rule(rf"{_INPUT}|_ZNSi\w+|_ZSt(7getline|rsI\w+basic_istream)\w+", after=_HEAR),
    _Rule(rf"{_OUTPUT}|_ZNSo\w+|_ZSt(16__ostream_insert|4endl|5flush|lsI)\w+", before=_TELL),
    _Rule(rf"{_INPUT_AND_OUTPUT}|_ZNK?St\d+(basic_[io]?fstream|basic_filebuf|filesystem)\w+", _TELL, _HEAR),
    _Rule(r"shmat|sem_open", before=[Event.SHARE_MEMORY]),
    # These run code that has not passed through here, or signal from inside the C++ library.
    _Rule(r"dlm?open|clone|timer_create|(thrd|mtx|cnd)_\w+|\w*(_at_thread_exit|_Make_ready)\w*", [Event.LOSE_SIGHT]),
]

_REPLACED = {
    "@pthread_create": ("spmd_start_thread", "i32", ["ptr", "ptr", "ptr", "ptr"]),
    "@pthread_join": ("spmd_join_thread", "i32", ["i64", "ptr"]),
    "@pthread_tryjoin_np": ("spmd_try_to_join_thread", "i32", ["i64", "ptr"]),
    "@pthread_timedjoin_np": ("spmd_join_thread_until", "i32", ["i64", "ptr", "ptr"]),
    "@pthread_once": ("spmd_run_once", "i32", ["ptr", "ptr"]),
    "@_ZNSt6thread4joinEv": ("spmd_join_std_thread", "void", ["ptr"]),
}
"""For each: the shim's function, its result and its parameters."""

_TERMINATE = "@__clang_call_terminate"
"""Clang's own function, whose first block has no label."""

_HOOK = "@spmd.thread_event"
_ORDERINGS = re.compile(r" (unordered|monotonic|acquire|release|acq_rel|seq_cst)(?: (\w+))?, align")
_SYNCHRONISING_ASSEMBLY = re.compile(r'\basm [a-z ]*"[^"]*(lock|xchg|fence|syscall)')
_MAP_SHARED, _FLAGS_OF_MMAP = 1, 3


def instrument(unit: Unit, module: ir.Module, roots: list[str]) -> None:
    functions = [
        function
        for function in module.definitions(module.reachable(roots))
        if not unit.is_emulators(function.name) and function.name not in (*unit.kernels, _TERMINATE)
    ]
    rules = {name: _rules_for(name) for name in module.functions}
    _add_wrapper(module, _HOOK, "spmd_thread_event", "void", ["i32", "ptr"], otherwise=None)
    replacements = {name: f"@spmd.{ours[0]}" for name, ours in _REPLACED.items() if name in module.functions}
    for name, wrapper in replacements.items():
        _add_wrapper(module, wrapper, *_REPLACED[name], otherwise=name)
    for function in functions:
        _add_hooks(function, rules)
        if replacements:
            function.expand(lambda instruction: [ir.replace_globals(instruction, replacements)])


def _rules_for(symbol: str) -> list[_Rule]:
    return [rule for rule in _RULES if re.fullmatch(rule.names, symbol[1:])]


def _add_wrapper(
    module: ir.Module, name: str, shims: str, result: str, parameters: Sequence[str], otherwise: str | None
) -> None:
    """A function that calls the shim's if that has been linked, and the function `otherwise` if not."""
    listed = ", ".join(f"{type_} %p{index}" for index, type_ in enumerate(parameters))

    def call(label: str, callee: str | None) -> str:
        if result != "void":
            return f"{label}:\n  %{label}.result = call {result} {callee}({listed})\n  ret {result} %{label}.result\n"
        return f"{label}:\n  call void {callee}({listed})\n  ret void\n" if callee else f"{label}:\n  ret void\n"

    module.declare(f"declare extern_weak {result} @{shims}({', '.join(parameters)})")
    choice = f"entry:\n  %linked = icmp ne ptr @{shims}, null\n  br i1 %linked, label %with, label %without\n"
    body = choice + call("with", f"@{shims}") + call("without", otherwise)
    module.add(ir.Function(f"define internal {result} {name}({listed}) uwtable", body))


def _add_hooks(function: ir.Function, rules: dict[str, list[_Rule]]) -> None:
    after_invokes: dict[str, list[str]] = {}

    def around(instruction: str) -> list[str]:
        before, after = _shared_mapping(function, instruction), []
        for address, earlier, later in _events(instruction, rules):
            before += [f"call void {_HOOK}(i32 {int(event)}, ptr {address})" for event in earlier]
            after += [f"call void {_HOOK}(i32 {int(event)}, ptr {address})" for event in later]
        if after and ir.opcode(instruction) == "invoke":
            after_invokes[ir.Block("", [instruction]).successors()[0]], after = after, []
        return [*before, instruction, *after]

    function.expand(around)
    for block in function.blocks:
        if hooks := after_invokes.get(block.label):
            start = block.first_after_phis()
            block.instructions[start:start] = hooks


def _shared_mapping(function: ir.Function, instruction: str) -> list[str]:
    """The hook for mmap, whose address is null unless the mapping is shared."""
    arguments = ir.arguments(instruction) if ir.callee(instruction) in ("@mmap", "@mmap64") else []
    if len(arguments) <= _FLAGS_OF_MMAP:
        return []
    bit, address = function.temporary("bit"), function.temporary("address")
    return [
        f"{bit} = and i32 {ir.value_of(arguments[_FLAGS_OF_MMAP])}, {_MAP_SHARED}",
        f"{address} = inttoptr i32 {bit} to ptr",
        f"call void {_HOOK}(i32 {int(Event.MAP_MEMORY)}, ptr {address})",
    ]


def _events(instruction: str, rules: dict[str, list[_Rule]]) -> Iterator[tuple[str, Sequence[Event], Sequence[Event]]]:
    """Each address that it synchronises on, with the events before it and after it."""
    if (access := ir.as_access(instruction)) and access.volatile:
        yield ir.value_of(access.address), _RELEASE if access.is_store else (), () if access.is_store else _ACQUIRE
    elif (atomic := ir.as_atomic(instruction)) and (match := _ORDERINGS.search(instruction)):
        orderings = set(match.groups())
        release = _RELEASE if orderings & {"release", "acq_rel", "seq_cst"} else [Event.RELAXED_STORE]
        acquire = _ACQUIRE if orderings & {"acquire", "acq_rel", "seq_cst"} else [Event.RELAXED_LOAD]
        yield ir.value_of(atomic.address), release if atomic.writes else (), acquire if atomic.reads else ()
    elif ir.opcode(instruction) == "fence":
        yield "null", [Event.FENCE], ()
    elif _SYNCHRONISING_ASSEMBLY.search(instruction):
        yield "null", [Event.LOSE_SIGHT], ()
    for rule in rules.get(ir.callee(instruction), ()):
        arguments = ir.arguments(instruction)
        if rule.argument is None:
            yield "null", rule.before, rule.after
        elif rule.argument < len(arguments) and ir.leading_type(arguments[rule.argument]) == "ptr":
            yield ir.value_of(arguments[rule.argument]), rule.before, rule.after
