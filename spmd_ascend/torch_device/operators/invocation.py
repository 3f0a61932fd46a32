"""One call of an operator, with layouts in place of its npu tensors, so that it can be made on any memory."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

from spmd_ascend.torch_device.operators.layouts import Layout, leaves, replaced
from spmd_ascend.torch_device.operators.signatures import Arguments, Operator

_ABOVE_THE_KERNELS = (
    torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)
    .add(torch._C.DispatchKey.AutogradFunctionality)
    .add(torch._C.DispatchKey.ADInplaceOrView)
)


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """The user's modes, such as a default device or autocast, have seen the call, and must not see its parts."""
    with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_THE_KERNELS):
        yield


class Outcome(NamedTuple):
    """What the CPU's kernel has returned, and the tensors that it was given for the layouts."""

    result: Any
    tensors: dict[Layout, torch.Tensor]

    def new_tensors(self) -> list[torch.Tensor]:
        given = set(map(id, self.tensors.values()))
        return [tensor for tensor in leaves(self.result, torch.Tensor) if id(tensor) not in given]


class Invocation:
    """`name` is for reports. `parameters` has each layout with the name of its parameter, and `written` the changed."""

    def __init__(self, name: str, operator: Operator, arguments: Arguments) -> None:
        self.name, self.operator, self.arguments = name, operator, arguments
        self.parameters = [
            (parameter, layout)
            for parameter in operator.tensor_parameters
            for layout in leaves(arguments.get(parameter), Layout)
        ]
        self.layouts = list(dict.fromkeys(layout for _, layout in self.parameters))
        self.written_parameters = operator.written(arguments)
        self.written = [layout for parameter, layout in self.parameters if parameter in self.written_parameters]

    def arguments_with(self, tensors: Mapping[Layout, torch.Tensor]) -> Arguments:
        arguments = dict(self.arguments)
        for parameter, _ in self.parameters:
            if arguments[parameter] is self.arguments[parameter]:
                arguments[parameter] = replaced(arguments[parameter], Layout, tensors.__getitem__)
        return arguments

    def completed(self, aliases: Mapping[Layout, torch.Tensor]) -> dict[Layout, torch.Tensor]:
        """With tensors for the empty layouts too."""
        return {layout: aliases[layout] if layout in aliases else layout.blank() for layout in self.layouts}

    def outputs_of(self, outcome: Outcome) -> list[torch.Tensor]:
        """The tensors that it has written, and then the new ones."""
        return [*(outcome.tensors[layout] for layout in self.written), *outcome.new_tensors()]

    def call(self, aliases: Mapping[Layout, torch.Tensor], generator: torch.Generator | None) -> Outcome:
        """An alias cannot grow. If the kernel tries that, it is called again with copies of those that it writes."""
        tensors = self.completed(aliases)
        try:
            return Outcome(self.operator.call(self.arguments_with(tensors), generator), tensors)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
        for layout in self.written:
            tensors[layout] = layout.blank()
            if layout.size:
                tensors[layout].copy_(aliases[layout].as_strided(layout.shape, layout.strides))
        return Outcome(self.operator.call(self.arguments_with(tensors), generator), tensors)
