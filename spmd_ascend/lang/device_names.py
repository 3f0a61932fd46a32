"""What `ac.DataCopy` and `ac.TQue[...]` are to Python: names that mean something only once a kernel is translated."""

from __future__ import annotations

import difflib
from dataclasses import dataclass, replace

from spmd_ascend.lang import api_names


@dataclass(frozen=True, repr=False)
class DeviceName:
    """A name of the API. Its fields are private because its attributes are the names inside it.

    `_steps` are what follows the name: a tuple for `[template, arguments]`, and a str for `.Member` of a type.
    """

    _path: tuple[str, ...]
    _entry: api_names.Entry
    _steps: tuple[tuple[object, ...] | str, ...] = ()

    __iter__ = None  # or Python would iterate by indexing it, without end

    @classmethod
    def at(cls, path: tuple[str, ...]) -> DeviceName:
        """Raises AttributeError, with the reason, if the emulator has no such name."""
        if entry := api_names.find(path):
            return cls(path, entry)
        if reason := api_names.refusal(path):
            raise AttributeError(reason)
        scope = ".".join(["ac", *path[:-1]])
        similar = difflib.get_close_matches(path[-1], api_names.names_in(path[:-1]), n=1)
        hint = f": did you mean {scope}.{similar[0]}?" if similar else ""
        raise AttributeError(f"{scope}.{path[-1]} is not a name of the device API{hint}")

    def __getattr__(self, name: str) -> DeviceName:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._entry.kind in ("namespace", "enum") or api_names.find((*self._path, name)):
            return DeviceName.at((*self._path, name))
        if self._entry.kind == "type":
            return replace(self, _steps=(*self._steps, name))
        raise AttributeError(f"{self!r}.{name} has a value only inside a kernel")

    def __getitem__(self, arguments: object) -> DeviceName:
        return replace(self, _steps=(*self._steps, arguments if isinstance(arguments, tuple) else (arguments,)))

    def __call__(self, *arguments: object, **fields: object) -> DeviceConstant:
        if self._entry.kind != "type":
            raise TypeError(f"{self!r} runs only on the device: call it in a kernel, and launch that")
        if arguments and fields:
            raise TypeError(f"{self!r} takes its arguments in order or its fields by name, but not both")
        return DeviceConstant(self, (*arguments, *fields.values()), tuple(fields))

    def __dir__(self) -> list[str]:
        return api_names.names_in(self._path)

    def __repr__(self) -> str:
        steps = (f".{step}" if isinstance(step, str) else f"[{_listed(step)}]" for step in self._steps)
        return ".".join(["ac", *self._path]) + "".join(steps)


@dataclass(frozen=True, repr=False)
class DeviceConstant:
    """An object of the API that is made of constants, such as the trait in `ac.Reg.Cast[To, From, trait]`."""

    type: DeviceName
    arguments: tuple[object, ...]
    fields: tuple[str, ...] = ()
    """If the arguments are given by name, these are the names."""

    def __repr__(self) -> str:
        named = (f"{field}={_listed((value,))}" for field, value in zip(self.fields, self.arguments, strict=False))
        return f"{self.type!r}({', '.join(named) or _listed(self.arguments)})"


def _listed(values: tuple[object, ...]) -> str:
    return ", ".join(getattr(value, "__name__", None) or repr(value) for value in values)
