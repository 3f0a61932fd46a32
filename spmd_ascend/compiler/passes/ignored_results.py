"""Makes a full queue a fault where the program ignores what EnQue returns.

Method: EnQue returns false if the queue is full, and a program that looks at that may go on. One that does not has lost
its tensor. So each call whose result is unused, or only put in a variable that nothing reads, is followed by a test of
that result. A function that only returns such a result counts as an EnQue itself.

Source: the vendor's manual has the result. The method is our own.

Can miss: a result that is copied on, and then ignored.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit


def instrument(unit: Unit, functions: list[ir.Function]) -> None:
    enqueuing = {symbol for symbol, tags in unit.tags.items() if "enqueues" in tags}

    def callers() -> list[ir.Function]:
        return [function for function in functions if not enqueuing.isdisjoint(unit.module.references(function.name))]

    while wrappers := {function.name for function in callers() if _hands_result_on(function, enqueuing)} - enqueuing:
        enqueuing |= wrappers
    for function in callers():
        _test_ignored_results(function, enqueuing)


def _hands_result_on(function: ir.Function, enqueuing: set[str]) -> bool:
    results = {ir.result(call) for call in function.instructions() if ir.callee(call) in enqueuing}
    returned = [operand for block in function.blocks if (operand := ir.returned_operand(block.terminator))]
    return bool(returned) and all(ir.value_of(operand) in results for operand in returned)


def _test_ignored_results(function: ir.Function, enqueuing: set[str]) -> None:
    used = _values_in_use(function)

    def test(instruction: str) -> list[str]:
        if ir.callee(instruction) not in enqueuing or (result := ir.result(instruction)) in used:
            return [instruction]
        return [instruction, f"call void @spmd_on_ignored_enque(i1 zeroext {result}){function.line_of(instruction)}"]

    function.expand(test)


def _values_in_use(function: ir.Function) -> set[str]:
    """A cast, or a store to a local variable, uses its operand only if its own outcome is used."""
    code = [instruction for instruction in function.instructions() if not ir.is_debug_record(instruction)]
    variables = {ir.result(instruction) for instruction in code if ir.as_alloca(instruction)}
    used: set[str] = set()
    passing: list[tuple[str | None, str]] = []
    for instruction in code:
        store = ir.as_store(instruction)
        if store and ir.value_of(store.address) in variables:
            passing.append((ir.value_of(store.address), instruction))
        elif ir.as_cast(instruction):
            passing.append((ir.result(instruction), instruction))
        elif not ir.callee(instruction).startswith("@llvm.lifetime"):
            used.update(ir.used_values(instruction))
    while new := {value for outcome, step in passing if outcome in used for value in ir.used_values(step)} - used:
        used |= new
    return used
