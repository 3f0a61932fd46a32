"""The flags of the vendor's compiler that change what a program does, for `cc`, the commands and compile()."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from host_runtime.device import Device
from spmd_ascend.compiler.request import RELEASED_UB_BYTES, Request

CHIP_OPTIONS = ("--npu-arch", "--npu-soc", "--cce-soc-version", "--cce-aicore-arch")
_SOC = "--(npu-soc|cce-soc-version)"
_CHIPS = {
    rf"--npu-arch=dav-3510|{_SOC}=(?i:ascend(950|350|910_95).*)|--cce-aicore-arch=dav-c310(-vec)?": 3510,
    rf"--npu-arch=dav-2201|{_SOC}=(?i:ascend910(b|_93).*)|--cce-aicore-arch=dav-c220(-vec)?": 2201,
    rf"--npu-arch=dav-(3002|m300)|{_SOC}=(?i:ascend310b.*)|--cce-aicore-arch=dav-m300": 3002,
}
_AUTO_SYNC = {"--cce-auto-sync": True, "--cce-auto-sync=on": True, "--cce-auto-sync=off": False}
_NO_AUTO_SYNC_MACRO = "SPMD_NO_AUTO_SYNC"
_DUMP = re.compile(r"-DASCENDC_DUMP=\w+")
LANGUAGE_FLAG = re.compile(
    r"-std=(c|gnu)\+\+(17|1z|20|2a|23|2b)|-f(no-)?(exceptions|rtti|signed-char|wrapv)|-funsigned-char"
)

SUMMARY = (
    "--cce-auto-sync=on|off, --cce-disable-asc-reserved-ubuf, --cce-disable-vf-stack-reserved-ubuf, "
    "-DASCENDC_DUMP=0, --npu-arch, --npu-soc, --cce-aicore-arch, -std=c++17|20|23, -f[un]signed-char, -f[no-]wrapv, "
    "-f[no-]exceptions and -f[no-]rtti"
)


def changes_behaviour(word: str) -> bool:
    is_for_the_device = word in _AUTO_SYNC or word in RELEASED_UB_BYTES or _is_chip(word)
    return is_for_the_device or bool(_DUMP.fullmatch(word) or LANGUAGE_FLAG.fullmatch(word))


def _is_chip(word: str) -> bool:
    return word.partition("=")[0] in CHIP_OPTIONS


def _architecture(flag: str) -> int:
    for pattern, arch in _CHIPS.items():
        if re.fullmatch(pattern, flag):
            return arch
    raise ValueError(
        f"{flag} is not emulated: only the vector cores of dav-3510 (Ascend 950), dav-2201 (Ascend 910B) "
        "and dav-3002 (Ascend 310B) are"
    )


@dataclass(frozen=True)
class VendorFlags:
    """Of two words that contradict each other, the later one counts."""

    words: tuple[str, ...] = ()

    @classmethod
    def taken_from(cls, words: Iterable[str]) -> tuple[VendorFlags, list[str]]:
        """Returns the other words too. Raises ValueError for a chip that is not emulated."""
        taken, others, rest = [], [], iter(words)
        for word in rest:
            whole = f"{word}={next(rest, '')}" if word in CHIP_OPTIONS else word
            if _is_chip(whole):
                _architecture(whole)
            if changes_behaviour(whole):
                taken.append(whole)
            else:
                others.append(whole)
        return cls(tuple(taken)), others

    def followed_by(self, later: VendorFlags) -> VendorFlags:
        return VendorFlags(self.words + later.words)

    @property
    def arch(self) -> int | None:
        """That of the chip that they name, if any."""
        return next((_architecture(word) for word in reversed(self.words) if _is_chip(word)), None)

    def check_chip(self, device: Device) -> None:
        """Raises ValueError if they name a chip of another architecture."""
        if self.arch not in (None, device.arch):
            raise ValueError(f"the flags choose dav-{self.arch}, but {device.name} is dav-{device.arch}")

    @property
    def language(self) -> tuple[str, ...]:
        """Those that change C++ itself, so that they must reach the host's code too."""
        return tuple(filter(LANGUAGE_FLAG.fullmatch, self.words))

    @property
    def for_kernels_alone(self) -> VendorFlags:
        return VendorFlags(tuple(word for word in self.words if word not in self.language))

    def applied_to(self, request: Request) -> Request:
        """They win over what the request has. It keeps its device."""
        defines, released = list(request.defines), set(request.released_ub)
        for word in self.words:
            if word in _AUTO_SYNC:
                defines = [define for define in defines if define != _NO_AUTO_SYNC_MACRO]
                if not _AUTO_SYNC[word]:
                    defines.append(_NO_AUTO_SYNC_MACRO)
            elif _DUMP.fullmatch(word):
                defines = [define for define in defines if define.partition("=")[0] != "ASCENDC_DUMP"]
                defines.append(word.removeprefix("-D"))
            elif word in RELEASED_UB_BYTES:
                released.add(word)
        return replace(
            request, defines=tuple(defines), released_ub=tuple(sorted(released)), flags=request.flags + self.language
        )
