"""load_operator(), and the operator that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from host_runtime.device import Device
from spmd_ascend.bindings import command, kernels, runtime, settings
from spmd_ascend.bindings.kernels import PathLike
from spmd_ascend.operators import array_calls, loading
from spmd_ascend.operators.arguments import Arguments
from spmd_ascend.operators.definition import Parameter, Presence
from spmd_ascend.operators.layout import chips
from spmd_ascend.operators.loading import BuildOptions
from spmd_ascend.operators.operator import Operator


def load_operator(
    folder: PathLike,
    *,
    name: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[PathLike] = (),
    device: PathLike | None = None,
    flags: str | Iterable[str] = (),
    strict: bool = False,
) -> LoadedOperator:
    """Builds the host side of an operator project: a folder with op_host/ and op_kernel/.

    `name` chooses among several operators of one project. The other arguments are those of compile(), and `defines` and
    `include_dirs` are for both sides. Each variant of the kernel is built when a call first needs it.
    """
    if not isinstance(folder, str | os.PathLike):
        raise TypeError(f"load_operator() takes the path of a folder, and {folder!r} is no path")
    options = BuildOptions(
        tuple(kernels.folders_in(include_dirs)),
        kernels.macros_in(defines),
        kernels.vendor_flags_in(flags).followed_by(command.orders().flags),
        bool(strict) or settings.is_strict_ordered(),
    )
    chosen = settings.load_device(device) if device is not None else command.orders().device
    if chosen is None and (target := kernels.open_runtime()) and target._mode.device_is_chosen:
        chosen = target._host.device
    return LoadedOperator(loading.one_of(loading.load(Path(folder), options, chosen, name), name), options)


class LoadedOperator:
    """Call it inside a Runtime, with its inputs in order or by name, and its attributes by name.

    It returns the output, or a tuple of them. An output may be given by name too: as an array to fill, as a dtype, as
    the length of a list, or as None to leave an optional one out.
    """

    def __init__(self, first: Operator, options: BuildOptions) -> None:
        self._first, self._options = first, options
        self._by_device: dict[Device, Operator] = {first.device: first}

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        target = runtime.runtime_for(())
        operator = self._for(target)
        arguments = Arguments(operator.definition, inputs, named)
        with array_calls.as_a_call_of(target, operator):
            call = operator.complete(arguments.call, arguments.counts, arguments.types)
        results = array_calls.run(target, operator, call, arguments.inputs, arguments.outputs)
        outputs = tuple(map(_returned, operator.definition.outputs, results, arguments.outputs))
        return outputs[0] if len(outputs) == 1 else outputs

    def _for(self, target: runtime.Runtime) -> Operator:
        first, device = self._first, target._host.device
        if device not in self._by_device:
            if not target._mode.device_is_chosen and not chips.is_meant_for(first.definition, device):
                raise ValueError(
                    f"{first.definition.name} is not for {device.name}, which a Runtime is unless it names a device: "
                    f"give it device={first.device.name!r}, or --ascend-device under pytest"
                )
            with target._time_stopped():
                loaded = loading.load(first.folder, self._options, device)
            self._by_device[device] = loading.one_of(loaded, first.definition.name)
        return self._by_device[device]

    def __repr__(self) -> str:
        definition = self._first.definition
        attributes = [
            attribute.name if attribute.default is None else f"{attribute.name}={attribute.default!r}"
            for attribute in definition.attributes
        ]
        parameters = [*map(_spelled, definition.inputs), *(["*", *attributes] if attributes else [])]
        outputs = ", ".join(map(_spelled, definition.outputs))
        return f"<operator {definition.name}({', '.join(parameters)}) -> {outputs}>"


def _spelled(parameter: Parameter) -> str:
    forms = {Presence.REQUIRED: "{}", Presence.OPTIONAL: "{}=None", Presence.DYNAMIC: "[{}]"}
    return forms[parameter.presence].format(parameter.name)


def _returned(output: Parameter, results: Sequence[NDArray[Any]], given: Sequence[NDArray[Any]]) -> object:
    """The arrays that were given are filled. One for a computed shape is only room, with the result at its start."""
    for array, result in zip(given, results, strict=False):
        array.flat[: result.size] = result.reshape(-1)
    returned = results if output.shape_is_computed else given or results
    if output.presence is Presence.DYNAMIC:
        return list(returned)
    return returned[0] if returned else None
