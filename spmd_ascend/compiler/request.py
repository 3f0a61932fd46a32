"""What is to be built, and the compiler's flags that follow from it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.compiler.toolchain import clang
from workers import compatibility

_LANGUAGE_FLAGS = (
    *clang.CODE_FLAGS,
    *("-fno-math-errno", "-fno-caret-diagnostics", "-fno-color-diagnostics", "-ferror-limit=10"),
    # Qualifiers become attributes, and appear where clang would say that it ignores them.
    *("-Wno-ignored-attributes", "-Wno-c++11-narrowing", "-Wno-format", "-Wno-pass-failed", "-Wno-vla-cxx-extension"),
    # The vendor's compiler, an older clang, takes these.
    *("-Wno-c++20-extensions", "-Wno-missing-template-arg-list-after-template-kw"),
    # Bugs must stay bugs that can be named, and not become licence for the optimiser.
    *("-fno-finite-loops", "-fno-strict-return", "-fno-delete-null-pointer-checks", "-fno-optimize-sibling-calls"),
    "-fstack-clash-protection",
    # Neither warning is true here: a __ubuf__ array outlives its function, and a null pointer does trap.
    *("-Wno-return-stack-address", "-Wno-null-dereference"),
    "-Wno-gnu-line-marker",
)

RELEASED_UB_BYTES = {
    "--cce-disable-asc-reserved-ubuf": {3510: 2048, 2201: 8192},
    "--cce-disable-vf-stack-reserved-ubuf": {3510: 6144},
}
"""What each of these flags takes from the device's reserve, by architecture (the manual, 3510 and 2201)."""


def selects_cpu_mode(defines: Iterable[str]) -> bool:
    """That is the vendor's mode for debugging, in which a file is plain C++ and is compiled once."""
    return any(define.partition("=")[0] in ("ASCENDC_CPU_DEBUG", "__CCE_KT_TEST__") for define in defines)


@dataclass(frozen=True)
class Request:
    """Its paths are absolute.

    - `seeded`, `checked`, `profiled` and `on_cluster` choose the variant, and `debug` builds for a debugger.
    - `include_flags` are clang's flags, other than -I, that find or include headers. `flags` are its other flags.
    - `host_flags` define and undefine macros for host code alone.
    - `objects` are linked into the executable. A file's name must change with its content, as those in the cache do.
    - `cpu` names the host's processor, if it is not this machine's.
    - `released_ub` has the keys of RELEASED_UB_BYTES that were given.
    - `instance` names a kernel template with its arguments, to be built although the files do not use it.
    - `strict` makes errors of the warnings about portability. It changes no build, so the cache's keys leave it out.
    - `is_translated` says that the files were made from a kernel in Python.
    """

    files: tuple[Path, ...]
    defines: tuple[str, ...]
    include_dirs: tuple[Path, ...]
    device: Device
    with_main: bool
    seeded: bool = False
    checked: bool = False
    profiled: bool = False
    on_cluster: bool = False
    debug: bool = False
    include_flags: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()
    objects: tuple[Path, ...] = ()
    cpu: str = "native"
    released_ub: tuple[str, ...] = ()
    instance: str = ""
    strict: bool = field(default=False, repr=False)
    is_translated: bool = False

    @property
    def released_ub_bytes(self) -> int:
        return sum(RELEASED_UB_BYTES[flag].get(self.device.arch, 0) for flag in self.released_ub)

    @property
    def chip(self) -> Device:
        return self.device.releasing(self.released_ub_bytes)

    @property
    def is_cpu_mode(self) -> bool:
        return selects_cpu_mode(self.defines)

    @property
    def is_of_ascendc_library(self) -> bool:
        return "SPMD_LAUNCH_GIVES_CODE" in self.defines

    @property
    def for_the_host(self) -> Request:
        return replace(self, flags=self.flags + self.host_flags)

    @property
    def cpu_flag(self) -> str:
        return f"-march={compatibility.portable_cpu() if self.on_cluster else self.cpu}"

    def language_flags(self, with_chip_macros: bool = True) -> list[str]:
        """The flags for every run of clang on the user's text. They name no file."""
        device = self.chip
        macros = [
            f"SPMD_UB_BYTES={device.ub_bytes}",
            f"SPMD_UB_RESERVED_BYTES={device.ub_reserved_bytes}",
            f"SPMD_SIMT={int(device.simt)}",
            f"SPMD_SATURATES={int(device.saturates)}",
            f"SPMD_CHECKED={int(self.checked or self.profiled)}",
            f"SPMD_PROFILED={int(self.profiled)}",
            f"SPMD_CLUSTER={int(self.on_cluster)}",
            *self.defines,
        ]
        if with_chip_macros:
            macros.insert(0, f"__NPU_ARCH__={device.arch}")
        return [*_LANGUAGE_FLAGS, self.cpu_flag, *(f"-D{macro}" for macro in macros), *self.flags]
