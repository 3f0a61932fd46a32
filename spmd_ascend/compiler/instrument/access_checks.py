"""Makes device code report its accesses to the checker (workers/native/checker), and keep a shadow for each value.

Method: each access that may be to shared memory calls a hook just before it, with the base of its pointer. This runs
before optimisation, so the checker sees the accesses that the source has. `shadows` says what a shadow is. An
operation's origin is the highest of its operands'. An undefined value is reported where it decides a branch, an address
or how much a call touches.

Source: see `shadows`.

Can miss: a value has the origin of its first byte. A pointer that is computed from the distance between two others is
its own base, and so is one that goes through GM, UB, or any arithmetic but sums and masks.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows import choices
from spmd_ascend.compiler.instrument.shadows.accesses import UB_VARIABLE, Accesses
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, NO_BASE, NOT_LOCAL, Emitter, Shadow
from spmd_ascend.compiler.instrument.shadows.flow import ADDRESS_ARITHMETIC
from spmd_ascend.compiler.instrument.shadows.other_calls import OtherCalls
from spmd_ascend.compiler.instrument.shadows.plan import Plan
from spmd_ascend.compiler.instrument.shadows.signatures import Calls
from spmd_ascend.compiler.instrument.shadows.variables import Variables
from spmd_ascend.compiler.instrument.shadows.wrapping import Wrapping
from spmd_ascend.compiler.ir.debug_info import declared_address
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit

_OWN_MEMORY = "memory(argmem: readwrite, inaccessiblemem: readwrite)"
_CHECKER_CALLS = ("access", "element", "object", "use", "arithmetic", "offset", "quantity")
_INLINE_COST_OF_CHECK = 400
"""In the units of LLVM's inliner, as `-Rpass-missed=inline` shows them."""
_NEW_BATCH = "@spmd_new_batch"
_ASM_ARGUMENTS = re.compile(r" asm sideeffect .*?\(i64 \d+\)")


def instrument(unit: Unit, module: ir.Module, roots: list[str], plan: Plan) -> None:
    """For all that the roots run themselves, and not through a VF."""
    module.declare("declare i8 @llvm.umax.i8(i8, i8)")
    for declaration in (ir.MEMSET_DECLARATION, ir.MEMCPY_DECLARATION, ir.MEMMOVE_DECLARATION):
        module.declare(declaration)
    _describe_checker_calls(module)

    def with_no_shadows(instruction: str) -> list[str]:
        signature = plan.signatures.get(ir.callee(instruction))
        return [signature.with_no_shadows(instruction) if signature else instruction]

    for function in module.definitions(module.reachable(roots, stop=unit.is_vf)):
        if unit.is_vf(function.name) and function.name not in roots:
            continue
        if function.name in plan.storage.variables:
            _Instrumenter(unit, function, plan).run()
        elif not plan.signatures.keys().isdisjoint(module.references(function.name)):
            function.expand(with_no_shadows)


def _describe_checker_calls(module: ir.Module) -> None:
    """Tells the optimiser that they leave the kernel's variables alone, so that `threadIdx` can stay in registers."""
    for call in _CHECKER_CALLS:
        if function := module.functions.get(f"@spmd_check_{call}"):
            function.header += f" {_OWN_MEMORY}"
    # `convergent` keeps it from copying an access into both branches before it, which would split its pattern in two.
    _describe_new_batch(module, f"{_OWN_MEMORY} convergent")


def _describe_new_batch(module: ir.Module, attributes: str) -> None:
    """Adds them to the line of assembly with which the inlined check of each access begins."""
    for function in module.definitions([_NEW_BATCH]):
        function.expand(lambda line: [_ASM_ARGUMENTS.sub(rf"\g<0> {attributes}", line)])


def inline_into_thread_loops(unit: Unit, module: ir.Module, roots: list[str]) -> None:
    """The checker's short paths are only for code that ends up in the thread loop itself.

    So atomics are always inlined, and the code of its checks does not count against any other function.
    """
    _describe_new_batch(module, f'"call-threshold-bonus"="{_INLINE_COST_OF_CHECK}"')
    reached = module.reachable(roots)
    atomic = module.leading_to([symbol for symbol in reached if "atomic" in unit.tags[symbol]], reached)
    for function in module.definitions(filter(unit.is_emulators, atomic)):
        function.add_attribute("alwaysinline")


class _Instrumenter:
    """Edits one function."""

    def __init__(self, unit: Unit, function: ir.Function, plan: Plan) -> None:
        self._unit, self._function, self._plan = unit, function, plan
        self._signature = plan.signatures.get(function.name)
        self._pointers, self._emitter = pointers, emitter = Pointers(function), Emitter(function)
        self._variables = variables = Variables(emitter, pointers, plan.storage, plan.flow)
        self._accesses = Accesses(plan, emitter, pointers, variables, not unit.is_left_alone(function.name))
        self._calls = Calls(emitter, variables, plan.flow)
        self._other_calls = OtherCalls(unit, plan, emitter, variables)
        self._wrapping = Wrapping(emitter, pointers.definitions)
        self._unset = plan.unset.declarations_in(function, pointers)
        self._structs = self._find_passed_structs()
        self._choices = choices.Choices(emitter, pointers, variables, plan)

    def _find_passed_structs(self) -> set[str]:
        """The values that are small structs on their way into a followed function, or out of this one."""
        values: set[str] = set()
        for instruction in self._function.instructions():
            if signature := self._plan.signatures.get(ir.callee(instruction)):
                pairs = zip(signature.parameters, ir.arguments(instruction), strict=True)
                values.update(ir.value_of(argument) for parameter, argument in pairs if "word" in parameter.parts)
            elif (returned := ir.returned_operand(instruction)) and self._signature and self._signature.returns_struct:
                values.add(ir.value_of(returned))
        return values

    def run(self) -> None:
        emitter = self._emitter
        if self._signature:
            self._calls.receive(self._signature)
        else:
            pointers = (ir.value_of(one) for one in self._function.parameters if ir.leading_type(one) == "ptr")
            emitter.shadows.update((name, Shadow(base=name)) for name in pointers)
        for block in self._function.blocks:
            instructions, first_after_phis = [], block.first_after_phis()
            for index, instruction in enumerate(block.instructions):
                emitter.begin(instruction)
                if index == first_after_phis:
                    self._choices.end_at(block)
                self._emit(instruction, block)
                instructions += emitter.out
            block.instructions = instructions
        self._function.at_entry(*emitter.at_entry)

    def _is_in(self, value: str, nodes: set[tuple[str, str]]) -> bool:
        return (self._function.name, ir.value_of(value)) in nodes

    def _emit(self, instruction: str, block: ir.Block) -> None:
        """Emits the instruction with what goes around it."""
        emitter, opcode = self._emitter, ir.opcode(instruction)
        if ir.is_debug_record(instruction):
            emitter.out.append(instruction)
            for part, origin in self._unset.get(instruction, ()):
                self._variables.unset(declared_address(instruction) or "", part.start, part.size, origin)
        elif store := ir.as_store(instruction):
            self._accesses.emit_store(instruction, store)
        elif intrinsic := ir.as_memory_intrinsic(instruction):
            self._accesses.emit_copy_or_fill(instruction, intrinsic)
        elif opcode in ("br", "switch"):
            self._choices.before_branch(block)
            emitter.out.append(instruction)
        elif opcode == "ret":
            if (returned := ir.returned_operand(instruction)) and self._signature:
                self._calls.give_result(returned, self._signature)
            elif returned:
                self._variables.lose(emitter.shadow_of(returned))
            emitter.out.append(instruction)
        else:
            shadow = self._emit_value(instruction)
            if (name := ir.result(instruction)) and shadow != Shadow():
                emitter.shadows[name] = shadow

    def _emit_value(self, instruction: str) -> Shadow:
        """As `_emit`, for an instruction that may have a result. Returns the shadow of that."""
        emitter, opcode, name = self._emitter, ir.opcode(instruction), ir.result(instruction) or ""
        if load := ir.as_load(instruction):
            return self._accesses.emit_load(instruction, load, is_struct=name in self._structs)
        if atomic := ir.as_atomic(instruction):
            return self._accesses.emit_atomic(instruction, atomic)
        if opcode == "alloca":
            return self._variables.allocate(instruction)
        if opcode == "call":
            return self._emit_call(instruction)
        if opcode in ("getelementptr", "inttoptr", "ptrtoint"):
            emitter.out.append(instruction)
            return self._of_address(instruction)
        if ir.as_binary(instruction) or ir.as_cast(instruction):
            shadow = self._wrapping.emit(instruction, is_checked=self._is_in(name, self._plan.flow.checked))
            if name.startswith("%bf.set"):  # the other bit-fields of its word need not have been set
                return Shadow()
            return shadow._replace(base=self._base_of_number(instruction))
        emitter.out.append(instruction)
        if phi := ir.as_phi(instruction):
            return self._of_phi(phi)
        if select := ir.as_select(instruction):
            return self._of_select(select)
        if opcode == "extractvalue":
            whole, index, *_ = ir.operands(instruction)
            shadow = emitter.shadow_of(whole)
            return shadow.parts[int(index)] if shadow.parts else shadow
        if opcode == "insertelement":  # the other elements need not have been set
            return Shadow(emitter.unwrapped(emitter.shadow_of(ir.operands(instruction)[1])))
        if opcode == "insertvalue":
            self._variables.lose(emitter.shadow_of(ir.operands(instruction)[1]))
        return Shadow(emitter.unwrapped(emitter.operands_of(instruction))) if name else Shadow()

    def _emit_call(self, call: str) -> Shadow:
        name, callee = ir.result(call), ir.callee(call)
        if signature := self._plan.signatures.get(callee):
            return self._calls.emit_call(call, signature)
        shadow = self._other_calls.emit(call)
        if callee == UB_VARIABLE:  # Its start could also be the end of the array before it.
            return shadow._replace(base=self._emitter.value(f"getelementptr i8, ptr {name}, i64 1"))
        is_root = name and callee and shadow.base == NO_BASE and ir.result_type(call) == "ptr"
        return shadow._replace(base=name) if name and is_root else shadow

    def _of_address(self, instruction: str) -> Shadow:
        """For an instruction that makes a pointer out of another or of a number, or a number out of a pointer."""
        emitter, name, opcode = self._emitter, ir.result(instruction) or "", ir.opcode(instruction)
        operands = emitter.operands_of(instruction)
        cast = ir.as_cast(instruction)
        operand = cast.value if cast else ir.getelementptr_base(instruction) or ""
        source = emitter.shadow_of(operand)
        if opcode == "ptrtoint":
            if not name.startswith("%sub.ptr"):
                self._variables.lose_variable_at(operand)
            return Shadow(operands.origin, source.base)
        base = source.base
        if opcode == "inttoptr":
            base = emitter.first_known(base, name)
        elif source.size == NOT_LOCAL and self._pointers.is_shared(name) and self._uses_distance(instruction):
            base = name
        if not operands.may_have_wrapped or operands.origin == GOOD:
            return Shadow(operands.origin, base, source.size)
        if not self._pointers.is_shared(name) or ir.leading_type(ir.operands(instruction)[-1]).startswith("<"):
            return Shadow(emitter.unwrapped(operands), base, source.size)
        step = ir.size_of(_element_type(instruction)) if opcode == "getelementptr" else 1
        origin = emitter.ask("i8", "offset", f"ptr {name}", f"ptr {base}", f"i64 {step}", f"i8 {operands.origin}")
        return Shadow(origin, base, source.size)

    def _uses_distance(self, instruction: str) -> bool:
        return any(self._is_in(value, self._plan.flow.distances) for value in ir.used_values(instruction))

    def _base_of_number(self, instruction: str) -> str:
        """An address keeps its base if a number is added to it, or it is masked. Two addresses give no address."""
        binary = ir.as_binary(instruction)
        if not binary or binary.type != "i64" or binary.opcode not in ADDRESS_ARITHMETIC:
            return NO_BASE
        left, right = (self._emitter.shadow_of(value).base for value in (binary.left, binary.right))
        if self._uses_distance(instruction) or (binary.opcode == "sub" and left == NO_BASE):
            return NO_BASE
        if NO_BASE in (left, right):
            return right if left == NO_BASE else left
        return self._emitter.ask("ptr", "two_bases", f"ptr {left}", f"ptr {right}", f"i32 {binary.opcode == 'sub':d}")

    def _of_phi(self, phi: ir.Phi) -> Shadow:
        """A value that is not known yet comes round a loop, such as one that clang writes to construct an array."""
        emitter = self._emitter
        known = [emitter.shadows[value] for value, _ in phi.incoming if value in emitter.shadows]
        if not known:
            return Shadow()

        def shadow_of(value: str) -> Shadow:
            is_to_come = value in self._pointers.definitions and value not in emitter.shadows
            if is_to_come and ir.getelementptr_base(self._pointers.definitions[value]) and len(known) == 1:
                return known[0] if self._is_stepped(value) else Shadow()
            return emitter.shadow_of(value)

        shadows = [shadow_of(value) for value, _ in phi.incoming]

        def merged(type_: str, values: list[str], plain: str) -> str:
            edges = (f"[ {value}, {block} ]" for value, (_, block) in zip(values, phi.incoming, strict=True))
            return plain if set(values) == {plain} else emitter.value(f"phi {type_} {', '.join(edges)}")

        return Shadow(
            merged("i8", [shadow.origin for shadow in shadows], GOOD),
            merged("ptr", [shadow.base for shadow in shadows], NO_BASE),
            merged("i64", [shadow.size for shadow in shadows], NOT_LOCAL),
            any(shadow.may_have_wrapped for shadow in shadows),
        )

    def _is_stepped(self, pointer: str) -> bool:
        return ir.opcode(self._pointers.definitions.get(self._pointers.base(pointer), "")) == "phi"

    def _of_select(self, select: ir.Select) -> Shadow:
        """Choosing is no branch, so it is not reported. The operand that is not chosen does not matter."""
        emitter = self._emitter
        condition, one, other = map(emitter.shadow_of, select)
        if ir.leading_type(select.condition) != "i1":
            return emitter.combined([condition, one, other])

        def chosen(type_: str, if_true: str, if_false: str) -> str:
            if if_true == if_false:
                return if_true
            return emitter.value(f"select {select.condition}, {type_} {if_true}, {type_} {if_false}")

        return Shadow(
            emitter.highest([chosen("i8", one.origin, other.origin), condition.origin]),
            chosen("ptr", one.base, other.base),
            chosen("i64", one.size, other.size),
            one.may_have_wrapped or other.may_have_wrapped,
        )


def _element_type(getelementptr: str) -> str:
    """What its last index counts, if that indexes an array or a pointer."""
    type_, _, *indices = ir.operands(getelementptr)
    type_ = re.sub(r"^(inbounds |nusw |nuw )*", "", type_)
    for _ in indices[1:]:
        type_ = re.sub(r"^\[\d+ x (.*)\]$", r"\1", type_)
    return type_
