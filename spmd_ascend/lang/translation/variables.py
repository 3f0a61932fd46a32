"""Finds the variables of a function, and where C++ must declare each.

A Python name may hold values of several types in turn. So a variable here is not a name, but a set of assignments to
one name that reach a common read, with all their reads.

Method: reaching definitions over the syntax tree, joined into webs as for a register allocator (Muchnick, Advanced
Compiler Design and Implementation, 16.3). It takes every branch for possible, apart from leaving `while True`.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

Assignment = ast.Name | ast.arg
_Reaching = dict[str, frozenset[Assignment]]
"""For each name, the assignments that may have been the last."""


@dataclass(eq=False)
class Variable:
    """Unless it `is_hoisted`, its first assignment declares it: that runs before all its uses, in their block."""

    name: str
    assignments: list[Assignment] = field(default_factory=list)
    is_hoisted: bool = False

    @property
    def is_assigned_once(self) -> bool:
        return len(self.assignments) == 1 and not self.is_hoisted


@dataclass(frozen=True)
class _Position:
    """A statement in a block. An assignment by `for` lies at the start of the loop's body."""

    block: int
    statement: ast.stmt


@dataclass
class _Loop:
    at_breaks: _Reaching | None = None
    at_continues: _Reaching | None = None


def parameters_of(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def _merged(*states: _Reaching | None) -> _Reaching | None:
    """None stands for code that cannot be reached."""
    reached = [state for state in states if state is not None]
    if not reached:
        return None
    names = {name for state in reached for name in state}
    return {name: frozenset().union(*(state.get(name, ()) for state in reached)) for name in names}


class Variables:
    """`of` has the variable of each assignment, and of each read that an assignment reaches.

    `hoisted_before` has the variables to be declared before a statement. `read_of` has the read of the target in each
    `x += 1`, for which Python's tree has no node.
    """

    def __init__(self, function: ast.FunctionDef) -> None:
        self.of: dict[Assignment, Variable] = {}
        self.hoisted_before: dict[ast.stmt, list[Variable]] = defaultdict(list)
        self.read_of: dict[Assignment, ast.Name] = {}
        stored = (node for node in ast.walk(function) if isinstance(node, ast.Name) and type(node.ctx) is not ast.Load)
        self.local_names = {node.id for node in stored} | {parameter.arg for parameter in parameters_of(function)}
        self._paths: dict[Assignment, tuple[_Position, ...]] = {}
        """Where each read and assignment lies, from the function's body inwards, in the order of the source."""
        self._sources: dict[ast.Name, frozenset[Assignment]] = {}
        """For each read, the assignments that reach it."""
        self._loops: list[_Loop] = []
        entry = {parameter.arg: frozenset[Assignment]([parameter]) for parameter in parameters_of(function)}
        self._paths |= dict.fromkeys(parameters_of(function), ())
        self._block(function.body, entry, ())
        self._join_into_variables()

    def _block(
        self, body: Sequence[ast.stmt], state: _Reaching | None, path: tuple[_Position, ...]
    ) -> _Reaching | None:
        for statement in body:
            if state is not None:
                state = self._statement(statement, dict(state), (*path, _Position(id(body), statement)))
        return state

    def _statement(self, node: ast.stmt, state: _Reaching, path: tuple[_Position, ...]) -> _Reaching | None:
        match node:
            case ast.If():
                self._names(node.test, state, path)
                return _merged(self._block(node.body, state, path), self._block(node.orelse, state, path))
            case ast.For() | ast.While():
                return self._loop(node, state, path)
            case ast.Break():
                self._loops[-1].at_breaks = _merged(self._loops[-1].at_breaks, state)
            case ast.Continue():
                self._loops[-1].at_continues = _merged(self._loops[-1].at_continues, state)
            case ast.Assign():
                for part in (node.value, *node.targets):
                    self._names(part, state, path)
            case ast.AugAssign():
                self._names(node.value, state, path)
                if isinstance(node.target, ast.Name):
                    read = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
                    self._names(self.read_of.setdefault(node.target, read), state, path)
                self._names(node.target, state, path)
            case ast.AnnAssign() if node.value:
                self._names(node.annotation, state, path)
                self._names(node.value, state, path)
                self._names(node.target, state, path)
            case ast.Expr() | ast.Return() | ast.Assert():
                self._names(node, state, path)
        return None if isinstance(node, ast.Break | ast.Continue | ast.Return) else state

    def _loop(self, node: ast.For | ast.While, entry: _Reaching, path: tuple[_Position, ...]) -> _Reaching | None:
        if isinstance(node, ast.For):
            self._names(node.iter, entry, path)
        self._loops.append(loop := _Loop())
        at_head: _Reaching | None = None
        state: _Reaching | None = entry
        while state is not None and state != at_head:
            at_head, state = state, dict(state)
            if isinstance(node, ast.For):
                self._names(node.target, state, (*path, _Position(id(node.body), node)))
            else:
                self._names(node.test, state, path)
            state = _merged(at_head, self._block(node.body, state, path), loop.at_continues)
        self._loops.pop()
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value
        return _merged(self._block(node.orelse, None if is_endless else at_head, path), loop.at_breaks)

    def _names(self, node: ast.AST, state: _Reaching, path: tuple[_Position, ...]) -> None:
        if not isinstance(node, ast.Name):
            for child in ast.iter_child_nodes(node):
                self._names(child, state, path)
        elif isinstance(node.ctx, ast.Store):
            self._paths[node] = path
            state[node.id] = frozenset([node])
        elif node.id in self.local_names:
            self._paths[node] = path
            self._sources[node] = state.get(node.id, frozenset())

    def _join_into_variables(self) -> None:
        webs = {node: {node} for node in self._paths if node not in self._sources}
        for read, sources in self._sources.items():
            if sources:
                web = {read}.union(*(webs[source] for source in sources))
                webs |= dict.fromkeys(web, web)
        members: dict[int, list[Assignment]] = defaultdict(list)
        for node in self._paths:
            if node in webs:
                members[id(webs[node])].append(node)
        for nodes in members.values():
            name = nodes[0].arg if isinstance(nodes[0], ast.arg) else nodes[0].id
            variable = Variable(name, [node for node in nodes if node not in self._sources])
            self.of |= dict.fromkeys(nodes, variable)
            self._place(variable, nodes)

    def _place(self, variable: Variable, nodes: Sequence[Assignment]) -> None:
        """A hoisted one lies outside all loops, as it may carry a value from one iteration to the next."""
        first, paths = self._paths[nodes[0]], [self._paths[node] for node in nodes]
        if not first:  # a parameter
            return
        blocks = [position.block for position in first]
        shared = min(_common_length(blocks, [position.block for position in path]) for path in paths)
        if nodes[0] in self._sources or shared < len(first):
            variable.is_hoisted = True
            around = [position.statement for position in first[:shared]]
            outermost_loop = next((node for node in around if isinstance(node, ast.For | ast.While)), None)
            self.hoisted_before[outermost_loop or around[-1]].append(variable)


def _common_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (index for index, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))
