"""Puts a call of an operator on the current stream of its device: at once, or into the graph that is being captured."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from spmd_ascend.bindings.handles import Stream
from spmd_ascend.bindings.tensor_calls import TensorCalls
from spmd_ascend.bindings.workbench import Workbench
from spmd_ascend.torch_device import places, random_numbers
from spmd_ascend.torch_device.operators.computation import compute
from spmd_ascend.torch_device.operators.invocation import Invocation, Outcome, plain_torch
from spmd_ascend.torch_device.operators.layouts import Layout, leaves, replaced, span
from spmd_ascend.torch_device.operators.signatures import Arguments, Operator, reported_name

_CPU = torch.device("cpu")

_MAY_BE_ON_THE_CPU = frozenset(
    [(family, "indices") for family in ("index", "_unsafe_index", "index_put", "index_put_", "_index_put_impl_")]
    + [
        (family, lengths)
        for family in ("_ctc_loss", "_ctc_loss_backward")
        for lengths in ("input_lengths", "target_lengths")
    ]
    + [("_unsafe_index_put", "indices"), ("bernoulli_", "p")]
)


def run(operator: Operator, arguments: Arguments) -> Any:
    with plain_torch():
        return run_on(_device_of(operator, arguments), operator, arguments)


def _device_of(operator: Operator, arguments: Arguments) -> torch.device:
    """It refuses what a real device does. A tensor of the CPU with no dimensions counts as a number."""
    written, devices = operator.written(arguments), []
    for parameter in operator.tensor_parameters:
        for tensor in leaves(arguments.get(parameter), torch.Tensor):
            is_number = tensor.dim() == 0 and parameter not in written
            if not (tensor.is_cpu and (is_number or (operator.family, parameter) in _MAY_BE_ON_THE_CPU)):
                devices.append((tensor.device, parameter))
    if device := arguments.get("device"):
        return torch.empty(0, device=device).device  # which has an index
    for device, parameter in devices:
        if device != devices[0][0]:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{devices[0][0]} and {device}! (for `{devices[0][1]}` and `{parameter}` of {operator.users_name})"
            )
    return devices[0][0]


def run_on(device: torch.device, operator: Operator, arguments: Arguments) -> Any:
    """Call it within `plain_torch`. The tensors may be on any devices."""
    call = _Call(device, operator, arguments)
    with call.generator() as generator:
        return call.record(generator) if call.calls.is_capturing(call.stream) else call.run(generator)


class _Call:
    def __init__(self, device: torch.device, operator: Operator, arguments: Arguments) -> None:
        self._device, self._operator, self._arguments = device, operator, arguments
        self._name = reported_name(operator.users_name)
        given = (leaves(arguments.get(parameter), torch.Tensor) for parameter in operator.tensor_parameters)
        self._tensors = {id(tensor): tensor for tensors in given for tensor in tensors if not tensor.is_cpu}
        self.calls: TensorCalls = places.calls_for(self._tensors.values())
        self.stream: Stream = places.current_stream(device.index)

    def _invocation(self, keeps_cpu_values: bool = False) -> tuple[Invocation, dict[Layout, torch.Tensor]]:
        """For the tensors as they are now. The second result has the tensor that each layout stands for."""
        layouts = {key: Layout.of(tensor) for key, tensor in self._tensors.items()}

        def stand_in(tensor: torch.Tensor) -> Layout | torch.Tensor:
            return layouts.get(id(tensor)) or (tensor.clone() if keeps_cpu_values else tensor)

        arguments = dict(self._arguments)
        for parameter in self._operator.tensor_parameters:
            if parameter in arguments:
                arguments[parameter] = replaced(arguments[parameter], torch.Tensor, stand_in)
        if arguments.get("device"):
            arguments["device"] = _CPU
        tensors = {layout: self._tensors[key] for key, layout in layouts.items()}
        return Invocation(self._name, self._operator, arguments), tensors

    @contextlib.contextmanager
    def generator(self) -> Iterator[torch.Generator | None]:
        """One of the CPU's, which draws the device's numbers."""
        if not self._operator.is_random:
            yield None
            return
        own = self._arguments.get("generator") or random_numbers.default_generator(self._device.index)
        if own.device.type != self._device.type:
            raise RuntimeError(
                f"Expected a '{self._device.type}' device type for generator but found '{own.device.type}'"
            )
        with random_numbers.lent_to(borrower := torch.Generator(), own):
            yield borrower

    def run(self, generator: torch.Generator | None) -> Any:
        invocation, tensors = self._invocation()
        try:
            with self.calls.computing(self._name, self.stream) as bench:
                outcome, new, reshaped = compute(bench, invocation, generator)
                made = [self._allocate_like(value.tensor) for value in new]
                for value, tensor in zip(new, made, strict=True):
                    value.store(bench, Layout.of(tensor))
        finally:
            if self._operator.needs_host(self._arguments):
                self.calls.synchronize(self._name, self.stream)
        for layout, value in reshaped.items():
            _resize_like(value.tensor, tensors[layout])  # which may queue a copy, so the values must come later
            with self.calls.computing(self._name, self.stream) as bench:
                value.store(bench, Layout.of(tensors[layout]))
        return _on_device(outcome, tensors, made)

    def record(self, generator: torch.Generator | None) -> Any:
        """Each replay draws on from a seed that the device's generator gives now."""
        if self._operator.needs_host(self._arguments):
            self.calls.synchronize(self._name, self.stream)  # which a capture refuses
        if generator:
            generator = torch.Generator().manual_seed(int(torch.randint(1 << 62, (), generator=generator)))
        invocation, tensors = self._invocation()
        outcome = _rehearse(invocation, generator and generator.clone_state())
        for layout in invocation.written:
            if outcome.tensors[layout].shape != layout.shape:
                _resize_like(outcome.tensors[layout], tensors[layout])
        made = [self._allocate_like(tensor) for tensor in outcome.new_tensors()]
        replay = _Replay(self._invocation(keeps_cpu_values=True)[0], list(map(Layout.of, made)), generator)
        self.calls.record(self._name, self.stream, replay)
        return _on_device(outcome, tensors, made)

    def _allocate_like(self, model: torch.Tensor) -> torch.Tensor:
        if model.layout != torch.strided or model.is_quantized or model.is_nested:
            raise NotImplementedError(
                f"{self._name} makes a sparse, nested or quantized tensor, and those are not emulated on the npu device"
            )
        tensor = torch.empty_strided(model.shape, model.stride(), dtype=model.dtype, device=self._device)
        return tensor.conj() if model.is_conj() else tensor


class _Replay:
    """It holds no npu tensor, as a real graph keeps none alive."""

    def __init__(self, invocation: Invocation, outputs: Sequence[Layout], generator: torch.Generator | None) -> None:
        self._invocation, self._outputs, self._generator = invocation, outputs, generator

    def __call__(self, bench: Workbench) -> None:
        with plain_torch():
            _, new, reshaped = compute(bench, self._invocation, self._generator)
            for layout, value in (*zip(self._outputs, new, strict=True), *reshaped.items()):
                value.store(bench, layout)


def _rehearse(invocation: Invocation, generator: torch.Generator | None) -> Outcome:
    """Finds the shapes of the results without the data.

    The CPU's kernel on zeros gives the very strides and dtypes of a replay. The meta kernel serves where zeros are not
    valid, as for a divisor. If both fail, the arguments are wrong.
    """
    zeros = {}
    for layout in invocation.layouts:
        zeros[layout] = layout.over(torch.zeros(layout.size, dtype=torch.uint8).untyped_storage(), 0)
    try:
        return invocation.call(zeros, generator)
    except (RuntimeError, IndexError, ValueError):
        with contextlib.suppress(RuntimeError, IndexError, ValueError):
            shapes = {
                layout: torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device="meta")
                for layout in invocation.layouts
            }
            return invocation.call(shapes, None)
        raise


def _resize_like(model: torch.Tensor, tensor: torch.Tensor) -> None:
    tensor.resize_(span(model.shape, model.stride()))
    tensor.as_strided_(model.shape, model.stride())


def _on_device(outcome: Outcome, arguments: Mapping[Layout, torch.Tensor], made: Sequence[torch.Tensor]) -> Any:
    """The outcome's result, with npu tensors in place of the CPU's."""
    given = {id(alias): arguments[layout] for layout, alias in outcome.tensors.items()}
    new = iter(made)
    return replaced(
        outcome.result, torch.Tensor, lambda tensor: given[id(tensor)] if id(tensor) in given else next(new)
    )
