"""One translation unit, with its device code made ready for the passes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from host_runtime.findings import Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.frontend.sources import Sources
from spmd_ascend.compiler.ir import cleanup, qualifiers
from spmd_ascend.compiler.ir.debug_info import DebugInfo, Node
from spmd_ascend.compiler.toolchain.clang import DEVICE_HEADERS, HOST_HEADERS

_EMULATORS_FOLDER = f"{DEVICE_HEADERS}{os.sep}"
_HOST_FOLDER = f"{HOST_HEADERS}{os.sep}"
_ENGINE_VARIABLES = ("@spmd_changed", "@spmd_vf_state")


class Unit:
    """`original` is what clang wrote. In `module`, all that device code reaches has no exceptions or annotations."""

    def __init__(self, index: int, text: str, sources: Sources, kernels: Sequence[str] | None = None) -> None:
        """`kernels` leaves out those that came with other files' device functions."""
        self.index, self.sources = index, sources
        self.original = ir.Module(cleanup.with_plain_casts(text))
        self.tags = qualifiers.read(self.original)
        self.module = self.original.copy()
        self.debug = DebugInfo(self.module)
        self.module.lookalikes = self.original.lookalikes = self._find_lookalikes()
        self.kernels = list(kernels or self.defined_with({"__global__"}))
        self.ubuf_locals: dict[str, set[str]] = {}
        hooks = list(filter(self.module.is_hook, self.module.functions))
        self.device_code = self._prepare(hooks + self.defined_with({"__global__", *qualifiers.DEVICE_SPACES}))

    def _find_lookalikes(self) -> frozenset[str]:
        """The file that declares a symbol says whose it is, and not its name.

        Clang gives no file for an extern variable, nor for some declarations of functions, such as the engine's that
        never return.
        """

        def is_ours(symbol: str) -> bool:
            if file := self.location(symbol).file:
                return file.startswith((_EMULATORS_FOLDER, _HOST_FOLDER))
            return symbol in self.module.functions or symbol in _ENGINE_VARIABLES

        symbols = (*self.module.functions, *self.module.variables)
        return frozenset(name for name in symbols if name.startswith(ir.INTERNAL_PREFIXES) and not is_ours(name))

    def defined_with(self, tags: Iterable[str]) -> list[str]:
        wanted = set(tags)
        functions = self.module.definitions(self.module.functions)
        return [function.name for function in functions if not wanted.isdisjoint(self.tags[function.name])]

    def _prepare(self, roots: list[str]) -> set[str]:
        seen, waiting = set(roots), list(dict.fromkeys(roots))
        while waiting:
            symbol = waiting.pop()
            for function in self.module.definitions([symbol]):
                cleanup.drop_exceptions(function)
                self.ubuf_locals[symbol] = qualifiers.take_from_locals(self.module, function)
            new = set(self.module.references(symbol)) - seen
            seen |= new
            waiting += new
        return seen

    def is_vf(self, symbol: str) -> bool:
        return not qualifiers.VFS.isdisjoint(self.tags[symbol])

    def location(self, symbol: str) -> Location:
        return self.debug.location(self.debug.of(symbol))

    def is_users(self, symbol: str) -> bool:
        return self.location(symbol).file in self.sources

    def is_emulators(self, symbol: str) -> bool:
        """Whether the emulator's headers define it, or a pass has added it."""
        if symbol not in self.module.functions and symbol not in self.module.variables:
            return True
        return self.location(symbol).file.startswith(_EMULATORS_FOLDER)

    def is_emulators_type(self, type_: Node) -> bool:
        return self.debug.location(type_).file.startswith(_EMULATORS_FOLDER)

    def is_left_alone(self, symbol: str) -> bool:
        """Most of the emulator's code models memory itself, so the passes do not edit it."""
        return self.is_emulators(symbol) and "instrumented" not in self.tags[symbol]

    def uses(self, module: ir.Module, symbol: str, reached_from: Location) -> Iterator[tuple[str, Location]]:
        """What `symbol` refers to, each with a line of the user's.

        That is the line of the use itself if it is in the user's code, and otherwise `reached_from`.
        """
        if symbol in module.variables:
            yield from ((used, reached_from) for used in module.references(symbol))
            return
        is_users = self.is_users(symbol)
        for instruction in module.functions[symbol].instructions():
            for used in ir.globals_in(instruction):
                location = self.debug.line_of(instruction) if is_users else reached_from
                yield used, location if location.line else reached_from

    def first_uses(self, root: str) -> dict[str, Location]:
        """All that `root` reaches, each with the user's line that first leads to it."""
        locations, waiting = {root: self.location(root)}, [root]
        for symbol in waiting:
            for used, location in self.uses(self.module, symbol, locations[symbol]):
                if used not in locations:
                    locations[used] = location
                    waiting.append(used)
        return locations
